"""Optimizers that train PyTorch networks with no learning rate.

The callbacks are imported from `gradswarm.torch.lightning` and `gradswarm.torch.transformers`, so that this package
needs neither library.
"""

from gradswarm.torch.deng_fan import DengFan
from gradswarm.torch.optimizer import GradSwarm

__all__ = ["DengFan", "GradSwarm"]
