"""The bounds on a document, which is held in memory whole. docs/documents.md states them."""

MAX_FILE_BYTES = 100_000_000
MAX_CHARACTERS = 10_000_000
# Of a Word file.
MAX_UNPACKED_BYTES = 500_000_000
MAX_XML_BYTES = 50_000_000
MAX_PARTS = 10_000
