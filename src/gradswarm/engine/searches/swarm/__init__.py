"""The default method: a swarm of descents, started by a mix of moves."""
