"""Scores, and whether two of them really differ."""
