"""What the command line, the dashboard and Python call."""
