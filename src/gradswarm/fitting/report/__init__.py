"""Errors, words and plots."""
