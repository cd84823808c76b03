"""Constituency parsing (§6.3): from text to trees."""
