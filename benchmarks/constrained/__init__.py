"""Constrained and integer problems, beside SciPy."""
