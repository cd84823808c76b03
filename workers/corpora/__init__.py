"""Parallel text: finding it, reading it, and saying what is wrong with it."""
