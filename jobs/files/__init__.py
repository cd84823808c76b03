"""Reads what a person wrote: job files, sweep files, and lines of input."""
