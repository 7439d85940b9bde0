"""Noisy and costly functions on small budgets."""
