"""Ready models: their terms, and the arithmetic that joins them. `gradswarm.models` has the public names."""
