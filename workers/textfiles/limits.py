"""The bounds that keep a damaged or hostile file from exhausting memory. docs/reference/formats.md states them."""

MAX_LINE_CHARACTERS = 1_000_000
# One JSON value, or one XML unit, is held in memory whole.
MAX_RECORD_CHARACTERS = 32_000_000
MAX_NESTING = 100
# Workbooks, and Parquet that is compressed or piped, cannot be read as a stream.
MAX_UNPACKED_BYTES = 2**30
MAX_WORKBOOK_EXPANSION = 200
