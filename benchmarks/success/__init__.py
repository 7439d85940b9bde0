"""How often `success` is false to the problem, and what its check costs."""
