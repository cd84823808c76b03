"""From a request's text to the segments that the model reads."""
