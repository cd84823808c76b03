"""Translation and parsing, as two tasks on one pipeline."""
