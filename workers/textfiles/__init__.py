"""From a user's file to its text and lines."""
