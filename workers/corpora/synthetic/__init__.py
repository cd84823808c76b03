"""A synthetic English-German corpus, generated from a small model-written grammar."""
