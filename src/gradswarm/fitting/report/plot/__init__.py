"""Draws a fit. Only `figure.py` makes figures; the rest draw on the axes that they are given."""
