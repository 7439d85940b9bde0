"""Seconds with an objective that Numba has compiled, against optimizers written in C++."""
