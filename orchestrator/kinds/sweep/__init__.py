"""Ablations and searches: many training runs under one parent, scheduled by Ray Tune."""
