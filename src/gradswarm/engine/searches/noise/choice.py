"""Which descent suits the noise that has been measured: a regressed one, or the usual one with longer differences."""

from gradswarm.engine.descents.regression.state import MOST_VARIABLES
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.searches.noise.detection import Noise
from gradswarm.engine.searches.swarm.helm import Helm

MOST_GUIDED = 20  # variables; up to this many, regression on a random function's values beats its given gradient
MOST_PLAIN = 16  # beyond this, differences alone beat regression on a solver's error
PLAIN = 2e-3  # that is below this share of the relief
QUIET = 1e-2  # and below this share they go first
ROOMY = 35  # evaluations for each variable; on fewer, regression has no time to learn the curvature again
LONG = 100  # evaluations for each variable, after which a search counts as long
SLIGHT = 1e-3  # of the spread of the minima found
AMPLE = (500, 20_000)  # evaluations for each variable: a limit that the user has set, with room for the usual plan
FAINT = 1e-5  # of the best value, or of the gain so far


def _is_below(noise: Noise, share: float) -> bool:
    """Whether it is a solver's error, with no constraints, and less than this share of the relief."""
    return bool(noise.grainy and not noise.random and len(noise.sizes) == 1 and noise.sizes[0] < share * noise.relief)


def can_regress(variables: int, differences: bool) -> bool:
    return variables <= (MOST_VARIABLES if differences else MOST_GUIDED)


def should_regress(noise: Noise, variables: int, differences: bool) -> bool:
    plain = variables > MOST_PLAIN and _is_below(noise, PLAIN)
    return can_regress(variables, differences) and (noise.random or (differences and not plain))


def should_approach(noise: Noise, variables: int, budget: int) -> bool:
    """Whether differences can go first. They follow a curved valley sooner, while they see through the noise."""
    return budget >= ROOMY * (variables + 1) and _is_below(noise, QUIET)


def is_slight(ledger: Ledger, swarm: Helm) -> bool:
    """Whether a repeatable error is best left to the usual descents, since the search has larger things to find."""
    account = ledger.account[0]
    variables = len(swarm.lanes.leader)
    if account["random"] or len(ledger.best_outputs) > 1 or not account["improvements"]:
        return False
    size = max(abs(account["best"]), ledger.history[0, 1] - account["best"])
    if AMPLE[0] < account["max_evals"] / variables < AMPLE[1] and account["noise"] < FAINT * size:
        return True
    return bool(account["evaluations"] > LONG * (variables + 1) and account["noise"] < SLIGHT * swarm.spread())
