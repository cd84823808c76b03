"""A document in, the same document out. Nothing here needs PyTorch."""
