"""From the minima that a search finds to the fit that is returned."""
