"""Constituency parsing (§6.3): trees, their score, and a model that writes them."""
