"""What a person submits: the command line and job files."""
