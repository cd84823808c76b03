"""What answers a checked request. It knows neither HTTP nor Ray Serve."""
