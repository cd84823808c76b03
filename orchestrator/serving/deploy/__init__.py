"""Starts the endpoint, and keeps it in step with the registry."""
