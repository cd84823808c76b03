"""Whole files: translated in one process, or in shards that many processes share."""
