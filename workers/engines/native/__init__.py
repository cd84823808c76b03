"""The fast engine for x86 processors: the network and our beam search in C, built on first use.

`engine.c` includes the headers in the order in which they build on each other.
"""
