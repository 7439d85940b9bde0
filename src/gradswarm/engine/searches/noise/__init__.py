"""Finds out whether a function is noisy and, if it is, takes over the default search."""
