"""The programs that Ray runs as jobs."""

import gc

# By default, a third of the time that their imports take goes into searching the new modules for garbage.
gc.set_threshold(100_000)
