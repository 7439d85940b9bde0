"""Numerical building blocks that know nothing of searches or of the user's problem."""
