"""A descent that honours constraints, for the swarm to use in place of its own: sequential quadratic programming."""
