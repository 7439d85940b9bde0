"""Least-squares fits that need no starting guess."""
