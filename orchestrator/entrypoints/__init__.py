"""The programs that Ray runs as jobs."""
