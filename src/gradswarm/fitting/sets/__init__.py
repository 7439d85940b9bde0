"""Many data sets in one call: apart, or tied by parameters that they share."""
