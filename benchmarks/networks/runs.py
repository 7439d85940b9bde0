"""Single training runs, kept on disk so that none is made twice, and the search for a peer's settings."""

import json
import math
import time
from functools import partial
from typing import NamedTuple

import torch

from benchmarks.networks.optimizers import CONTESTANTS, warm_up_and_cosine
from benchmarks.networks.tasks import TASKS


class Setting(NamedTuple):
    """A task, with factors on its initial weights and its inputs."""

    task: str
    weights: float = 1
    inputs: float = 1

    @property
    def stressed(self):
        return (self.weights, self.inputs) != (1, 1)


class Run(NamedTuple):
    steps: list[int]
    losses: list[float]  # on the validation set, after each of `steps`
    seconds: list[float]  # of training until then
    state: float  # the optimizer's bytes, over those of the trainable weights


class OutOfTime(Exception):
    """The sitting is over. What has finished is on disk."""


def tensors_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if torch.is_tensor(value) else []


def switch(optimizers, mode):
    for optimizer in optimizers:
        if hasattr(optimizer, mode):
            getattr(optimizer, mode)()


class Training:
    """One optimizer on one problem, a step at a time."""

    def __init__(self, folder, setting, name, knobs, seed):
        task, contestant = TASKS[setting.task], CONTESTANTS[name]
        torch.manual_seed(seed)
        self.setting, self.problem, self.steps = setting, task.build(folder), task.steps
        for parameter in self.problem.model.parameters():
            parameter.detach().mul_(setting.weights)
        self.batches, self.spare_batches = (torch.Generator().manual_seed(first + seed) for first in (1000, 2000))
        self.optimizers = contestant.build(self.problem.model, knobs)
        scheduled = self.optimizers if contestant.scheduled else []
        self.schedules = [torch.optim.lr_scheduler.LambdaLR(each, warm_up_and_cosine(self.steps)) for each in scheduled]
        switch(self.optimizers, "train")
        self.problem.loss(self.problem.draw(self.spare_batches), setting.inputs).backward()  # warms torch's kernels
        self.seconds = 0.0

    def step(self):
        start = time.process_time()
        self.problem.model.zero_grad()
        self.problem.loss(self.problem.draw(self.batches), self.setting.inputs).backward()
        for stepper in self.optimizers + self.schedules:
            stepper.step()
        self.seconds += time.process_time() - start

    @torch.no_grad()
    def validate(self):
        """BatchNorm is measured afresh for every optimizer, so that none gains or loses by it."""
        model = self.problem.model
        switch(self.optimizers, "eval")
        torch.optim.swa_utils.update_bn((self.problem.draw(self.spare_batches) for _ in range(8)), model)
        model.eval()
        score = self.problem.score or partial(self.problem.loss, input_factor=self.setting.inputs)
        loss = float(score(self.problem.validation))
        model.train()
        switch(self.optimizers, "train")
        return loss if math.isfinite(loss) else math.inf

    def state_size(self):
        state = sum(tensor.nbytes for each in self.optimizers for tensor in tensors_in(each.state))
        return state / sum(each.nbytes for each in self.problem.model.parameters() if each.requires_grad)


class Store:
    """Results, in one file for each optimizer. Delete a file to have its runs made again."""

    def __init__(self, data, folder, seconds=math.inf):
        self.data, self.folder, self.deadline = data, folder, time.monotonic() + seconds
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name, key, measure):
        file = self.folder / f"{name}.jsonl"
        for known, result in map(json.loads, file.read_text().splitlines() if file.exists() else []):
            if known == key:
                return result
        if time.monotonic() > self.deadline:
            raise OutOfTime
        result = measure()
        with file.open("a") as lines:
            print(json.dumps([key, result]), file=lines)
        return result

    def run(self, setting, name, knobs, seed):
        def measure():
            training = Training(self.data, setting, name, knobs, seed)
            # AdamW's last loss is the target, and under stress only the last loss is compared.
            checks = 1 if name == "AdamW" or setting.stressed else TASKS[setting.task].checks
            records = []
            for step in range(1, training.steps + 1):
                training.step()
                if step % (training.steps // checks) == 0:
                    records.append((step, training.validate(), training.seconds))
            return Run(*zip(*records, strict=True), training.state_size())

        return Run(*self.get(name, [*setting, *(knobs or ()), seed], measure))

    def tuned_rate(self, setting, name, knobs, seed):
        """Doubles or halves the rate until both neighbours end at a higher loss."""
        while True:
            choices = [knobs._replace(rate=knobs.rate * factor) for factor in (1, 0.5, 2)]
            if (best := self.best_of(setting, name, choices, seed)) == knobs:
                return knobs
            knobs = best

    def tuned_knobs(self, setting, name, knobs, seed):
        """Tunes the rate, then the decay and beta2, and the rate again."""
        knobs = self.tuned_rate(setting, name, knobs, seed)
        knobs = self.best_of(setting, name, [knobs._replace(decay=decay) for decay in (0.1, 0.01, 1.0)], seed)
        knobs = self.best_of(setting, name, [knobs._replace(beta2=beta2) for beta2 in (0.999, 0.95)], seed)
        return self.tuned_rate(setting, name, knobs, seed)

    def best_of(self, setting, name, choices, seed):
        return min(choices, key=lambda knobs: self.run(setting, name, knobs, seed).losses[-1])
