"""The measurements behind a corpus report. Each sees the pairs once, in batches."""
