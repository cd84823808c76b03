"""A training job: one model, on Ray Train workers."""
