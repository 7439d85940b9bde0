"""Turns the engine's functions into machine code with Numba, keeps that on disk, and calls it."""
