"""The descent that the others hand over to on a kink: Shor's r-algorithm."""
