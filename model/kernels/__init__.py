"""What only makes the network faster. Nothing here changes a result."""
