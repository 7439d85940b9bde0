"""A hop whose descent is pulled. It suits compact structures."""

from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("squeeze", 0.6, needs=2, parent=True, pulled=True)
