"""Each page: what it reads, and the template that it fills."""
