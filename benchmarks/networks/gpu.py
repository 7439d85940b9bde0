"""The time of a whole training step on GPT-2 (124M weights, 16 x 1,024 tokens, bf16 autocast) beside fused AdamW's."""

import time

import torch

from benchmarks.networks.races import table
from gradswarm.torch import GradSwarm

SETTLING, TIMED = 200, 40  # steps; from the 200th on, the whiteners are refreshed at their final interval


def milliseconds_per_step(build, config, batch_size, device):
    from transformers import GPT2LMHeadModel

    model = GPT2LMHeadModel(config).to(device)
    optimizer, wait = build(model.parameters()), torch.get_device_module(device).synchronize
    for step in range(SETTLING + TIMED):
        if step == SETTLING:
            wait()
            start = time.perf_counter()
        tokens = torch.randint(config.vocab_size, (batch_size, config.n_positions), device=device)
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
    wait()
    return 1000 * (time.perf_counter() - start) / TIMED


def tables(store):
    if not torch.cuda.is_available():
        yield "There is no GPU here, so the step on GPT-2 is not measured.\n"
        return
    from transformers import GPT2Config

    builders = (lambda parameters: torch.optim.AdamW(parameters, fused=True), GradSwarm)
    adamw, ours = (milliseconds_per_step(build, GPT2Config(), 16, "cuda") for build in builders)
    row = [f"{adamw:.1f} ms", f"{ours:.1f} ms", f"{ours / adamw:.2f}"]
    yield table(f"A step on {torch.cuda.get_device_name()}", ["Fused AdamW", "GradSwarm", "Ratio"], [row])
