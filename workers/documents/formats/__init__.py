"""One module a format. Its `translated(file, passages)` writes the file anew, with what `passages` makes of its text.

It is called twice: to learn what must be translated, and to write the result. So what it asks may not depend on the
answers.
"""
