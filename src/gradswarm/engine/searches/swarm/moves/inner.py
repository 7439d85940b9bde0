"""A fresh start whose descent is pulled. It suits clusters and networks."""

from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("inner", 1.0, needs=0, fresh=True, pulled=True)
