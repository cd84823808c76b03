"""From a request to its translation: `source` prepares what the model reads, and `target` finishes what it writes."""
