"""`python -m benchmarks.gpu` checks and times training and translation on one GPU."""
