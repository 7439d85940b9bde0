"""The entry points that minimise a scalar function: `minimize`, `Swarm` and `scipy_method`."""
