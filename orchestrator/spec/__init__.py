"""Jobs and sweeps as typed values, and what can be found wrong with them before anything runs."""
