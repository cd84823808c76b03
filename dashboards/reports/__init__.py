"""Tables, plots and figures, for a page, a file or a terminal."""
