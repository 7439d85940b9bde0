"""Fits with no starting guess, beside SciPy and lmfit."""
