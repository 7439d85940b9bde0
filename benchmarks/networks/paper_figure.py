"""The paper's Fig. 15: its method beside mini-batch SGD (MSGD) and Adam, on handwritten digits."""

import numpy as np
import torch

from benchmarks.networks import tasks
from benchmarks.networks.races import SEEDS, table
from benchmarks.networks.runs import switch
from gradswarm.torch import DengFan, GradSwarm

BATCHES, EVERY = 300, 10
RATES = {"MSGD": (0.1, 0.2, 0.4, 0.8), "Adam": (0.003, 0.01, 0.02)}
METHODS = {  # name -> (parameters, rate) -> optimizer
    "DengFan": lambda parameters, _: DengFan(parameters),
    "DengFan, no swarm": lambda parameters, _: DengFan(parameters, candidates=1),
    "DengFan, noise as printed": lambda parameters, _: DengFan(parameters, noise="weight"),
    "MSGD": torch.optim.SGD,
    "Adam": torch.optim.Adam,
    "GradSwarm": lambda parameters, _: GradSwarm(parameters),
}


def curve(store, name, rate, seed):
    """Rows of (batches, passes through the network, validation accuracy in per cent)."""

    def measure():
        torch.manual_seed(seed)
        problem, batches = tasks.digits(store.data), torch.Generator().manual_seed(1000 + seed)
        optimizer, passes, rows = METHODS[name](problem.model.parameters(), rate), 0, []
        images, labels = problem.validation

        def closure():
            nonlocal passes
            passes += 1
            optimizer.zero_grad()
            loss = problem.loss(batch, 1)
            loss.backward()
            return loss

        for step in range(1, BATCHES + 1):
            batch = problem.draw(batches)
            optimizer.step(closure)
            if step % EVERY == 0:
                switch([optimizer], "eval")
                rows.append((step, passes, 100 * (problem.model(images).argmax(1) == labels).float().mean().item()))
                switch([optimizer], "train")
        return rows

    return np.array(store.get("figure-15", [name, rate, seed], measure))


def curves(store):
    """By method, an array of (seed, check, column). The peers get the rate with the best late accuracy."""
    found = {}
    for name in METHODS:
        rate = max(
            RATES.get(name, [None]), key=lambda rate, name=name: curve(store, name, rate, SEEDS[0])[-10:, 2].mean()
        )
        found[f"{name}, rate {rate}" if rate else name] = np.array([curve(store, name, rate, seed) for seed in SEEDS])
    return found


def tables(store):
    rows = []
    for name, runs in curves(store).items():
        batches, passes, accuracy = runs.mean(0).T
        late = runs[:, -10:, 2]
        reached = f"{passes[accuracy >= 90][0]:,.0f}" if accuracy.max() >= 90 else "–"
        early, wobble = accuracy[batches == 60][0], late.std(1).mean()
        rows.append([name, f"{early:.1f}%", f"{late.mean():.1f}%", f"{wobble:.1f}", reached])
    header = ["", "After 60 batches", "Over the last 100", "Its standard deviation", "Passes to 90%"]
    yield table("Validation accuracy", header, rows)
