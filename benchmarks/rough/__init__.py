"""Rough landscapes that others wrote, beside the winners of the CEC competitions."""
