"""Constituency trees, and their notation."""
