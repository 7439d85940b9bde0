"""Why a run ended. The numbers are stored in checkpoints and shown as `result.status`."""

from enum import IntEnum


class Status(IntEnum):
    DEFERRED = -4  # a search has left this tick to its `follow_up`
    SUSPICIOUS = -3  # a descent has balked or stalled, as it would on noise; the search may go on at the next tick
    BETWEEN_ROUNDS = -2  # a search's lanes are all idle, and it goes on at the next tick
    RUNNING = -1
    CONVERGED = 0  # the search's own stopping rule
    TARGET = 1
    MAX_EVALS = 2
    MAX_TIME = 3
    CALLBACK = 4
    INTERRUPTED = 5
    NOT_FINITE = 6  # no point gave a finite value
    UNBOUNDED = 7
    WRONG_GRADIENT = 8
    INFEASIBLE = 9
    RAISED = 10  # the objective raised an exception
    UNCONFIRMED = 11  # the search gave up before its starts agreed
    NOT_A_MINIMUM = 12  # the function has a pole at the best point, or goes on falling from it
    AT_EDGE = 13  # the best point is pressed against points that have no answer


RUNNING = int(Status.RUNNING)  # for hot paths, where an enum is slow
