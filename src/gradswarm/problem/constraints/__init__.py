"""Turns an objective and constraints in SciPy's forms into one function, whose outputs the engine ranks."""
