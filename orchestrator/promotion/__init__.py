"""How a model becomes a name's champion."""
