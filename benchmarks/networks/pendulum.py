"""A policy gradient: REINFORCE learns to hold a pendulum upright by pushing left, right or not at all."""

import torch

HORIZON = 20  # moves in an episode
TICK = 0.1  # seconds in a move
PUSH = 8.0  # the angular acceleration that a push gives; gravity gives up to 10


def episodes(count, generator):
    """Each one's starting angle and speed, and the Gumbel noise that draws its actions."""
    starts = 1.6 * torch.rand(count, 2, generator=generator) - 0.8
    return starts, -torch.empty(HORIZON, count, 3).exponential_(generator=generator).log()


@torch.no_grad()
def play(policy, starts, noise):
    """What the policy saw, what it did and what that cost, each by move and episode."""
    angle, speed = starts.T
    moves = []
    for luck in noise:
        seen = torch.stack([angle.sin(), angle.cos(), speed / 2], 1)
        action = (policy(seen) + luck).argmax(1)
        speed = speed + TICK * (10 * angle.sin() + PUSH * (action - 1))
        angle = angle + TICK * speed
        moves.append((seen, action, 1 - angle.cos() + 0.05 * (action != 1)))
    return map(torch.stack, zip(*moves, strict=True))


def surrogate(policy, batch):
    """Its gradient estimates that of the cost. The baseline is the batch's mean cost to go."""
    seen, actions, costs = play(policy, *batch)
    to_go = costs.flip(0).cumsum(0).flip(0)
    log_chances = policy(seen).log_softmax(2).gather(2, actions[..., None])[..., 0]
    return (log_chances * (to_go - to_go.mean(1, keepdim=True))).mean()


def cost(policy, batch):
    *_, costs = play(policy, *batch)
    return costs.sum(0).mean()
