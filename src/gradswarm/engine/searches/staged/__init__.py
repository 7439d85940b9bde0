"""Takes a search for `minimize` through its stages."""
