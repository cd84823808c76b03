"""Read by the command line, which must not wait for PyTorch."""

BATCH_SIZE = 64
