"""What a job reads: its files, its prepared data and its dev set, the same on every attempt."""
