"""Shares a noisy run's evaluations among its stages. Each function gives the count at which one of them ends."""

from gradswarm.engine.numerics.compiled import Record

APPROACH_SHARE = 0.6  # of a budget, at most
CONTEST_SHARE = 0.5  # of a budget
VARIED_SHARE = 0.25  # the same, once there is known to be more than one minimum
FINISHING = 40  # evaluations for each variable, at most, where the error is repeatable
SHARPENING = 400  # and at least, for a random function whose search stopped by itself
ESTIMATE_SHARE = 0.04  # of a budget, for the final estimate
UNLIMITED_SHARE = 0.1  # of the run so far, where the budget allows
FEWEST_REPEATS = 8  # or a tenth of a budget below 80,
VERY_FEWEST = 4  # down to this
MOST_REPEATS = 2000
CHECKING = 50  # evaluations left for the check of an answer


def search_end(account: Record) -> int:
    """It leaves the rest to the estimate."""
    budget = int(account["max_evals"])
    if not account["random"]:
        return budget
    fewest = min(max(budget // 10, VERY_FEWEST), FEWEST_REPEATS)
    return budget - min(max(int(ESTIMATE_SHARE * budget), fewest), MOST_REPEATS)


def approach_end(account: Record) -> int:
    return int(APPROACH_SHARE * account["max_evals"])


def exploration_end(account: Record, variables: int, varied: bool) -> int:
    last = search_end(account)
    contest = int(last * (VARIED_SHARE if varied else CONTEST_SHARE))
    return last - (contest if account["random"] else min(contest, FINISHING * (variables + 1)))


def contest_end(account: Record, variables: int, constrained: bool, spend_all: bool) -> int:
    mending = 5 if constrained else 1
    last = search_end(account) - mending
    spent = int(account["evaluations"])
    return last if spend_all else min(spent + max(spent, SHARPENING * (variables + 1)), last - CHECKING)


def estimate_end(account: Record, spend_all: bool) -> int:
    spent = int(account["evaluations"])
    wanted = min(max(int(UNLIMITED_SHARE * spent), 2 * FEWEST_REPEATS), MOST_REPEATS)
    room = int(account["max_evals"]) - spent
    return spent + (room if spend_all else min(wanted, max(room - CHECKING, room // 2)))
