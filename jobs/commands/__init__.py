"""One module per group of commands. Heavy imports go inside the functions, to keep `--help` quick."""
