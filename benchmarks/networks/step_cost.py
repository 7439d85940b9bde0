"""The time of `step()` alone on two pretrained language models, beside fused AdamW's."""

import time

import torch

from benchmarks.networks import data, tasks
from benchmarks.networks.races import table
from gradswarm.torch import GradSwarm

MODELS = (tasks.MINILM, "distilbert/distilgpt2")
FIRST = 10  # steps, four of which refresh the whiteners
SETTLED = 200  # the age from which the calendar of reviews and refreshes repeats
CYCLE = 40  # steps in that calendar


def seconds_per_step(optimizer, steps):
    start = time.process_time()
    for _ in range(steps):
        optimizer.step()
    return (time.process_time() - start) / steps


def measure(name):
    """Seconds for AdamW, for GradSwarm's first steps and for its settled ones, all on one real gradient."""
    from transformers import AutoModel, AutoModelForCausalLM

    tokens, mask, _ = (column[:16] for column in data.comments(tasks.MINILM, 300).train)
    if name == tasks.MINILM:
        model = AutoModel.from_pretrained(name)
        model(tokens, mask).last_hidden_state[:, :, 0].square().mean().backward()
    else:  # its table is also its output layer, so every row has a gradient
        model = AutoModelForCausalLM.from_pretrained(name)
        model(tokens[:4], labels=tokens[:4]).loss.backward()

    adamw = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    ours = GradSwarm(model.parameters())
    adamw.step()  # makes the state
    ours.step()
    first = seconds_per_step(ours, FIRST)
    for state in ours.state.values():
        state["step"] = SETTLED  # an age decides only what work is due
    ours.param_groups[0]["steps"] = SETTLED
    turns = [(seconds_per_step(adamw, 1), seconds_per_step(ours, 1)) for _ in range(CYCLE)]
    theirs, settled = torch.tensor(turns).mean(0).tolist()
    return theirs, first, settled


def tables(store):
    rows = []
    for name in MODELS:
        adamw, first, settled = store.get("step-cost", name, lambda name=name: measure(name))
        rows.append([f"`{name}`", f"{1000 * adamw:.0f} ms", f"{settled / adamw:.1f}", f"{first / adamw:.1f}"])
    yield table("step() over fused AdamW's", ["Model", "Fused AdamW", "Settled", "First ten steps"], rows)
