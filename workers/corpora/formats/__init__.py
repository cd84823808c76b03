"""One reader per file format. `workers.corpora.reading` chooses among them."""
