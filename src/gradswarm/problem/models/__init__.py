"""Every call of a fit's model."""
