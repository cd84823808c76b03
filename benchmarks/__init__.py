"""Speed, as ratios from interleaved runs. Run one with `python -m benchmarks.NAME --help`."""
