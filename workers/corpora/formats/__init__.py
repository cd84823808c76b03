"""One reader per file format. `workers.corpora.reader` chooses among them."""
