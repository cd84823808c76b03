"""Translating files on the cluster."""
