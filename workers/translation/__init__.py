"""Model folders, and translating with them."""
