"""What only makes the network faster. Each gives what the plain formula would, up to rounding."""
