"""The endpoint's routes, and how a request is read."""
