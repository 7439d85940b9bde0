"""The tasks: a model, its batches and its loss. The same seed gives every optimizer the same of each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from benchmarks.networks import data, models

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Problem(NamedTuple):
    model: nn.Module
    draw: Callable  # generator -> a training batch, whose first tensor is the input
    loss: Callable  # (batch, factor on the input) -> loss
    validation: tuple


class Task(NamedTuple):
    build: Callable  # data folder -> Problem
    steps: int
    rate: float  # where a search for the learning rate starts
    beta2: float = 0.999
    decay: float = 0.0
    checks: int = 20  # validations in a run


def supervised(model, split, batch_size, criterion=cross_entropy):
    def draw(generator):
        rows = torch.randint(len(split.train[0]), (batch_size,), generator=generator)
        return tuple(column[rows] for column in split.train)

    def loss(batch, input_factor):
        first, *others, target = batch
        return criterion(model(first if input_factor == 1 else first * input_factor, *others), target)

    return Problem(model, draw, loss, split.validation)


def next_character(logits, target):
    return cross_entropy(logits.flatten(0, 1), target.flatten())


def digits(folder):
    return supervised(models.lenet(), data.digits(folder), 64)


def fashion(folder):
    model = nn.Sequential(nn.Flatten(), *models.perceptron([196, 96, 96, 10], nn.ReLU))
    return supervised(model, data.fashion(folder), 128)


def char(folder):
    return supervised(models.Decoder(data.ALPHABET, 32), data.source_code(32), 16, next_character)


def pinn(folder):
    """Solves u'' = f on [-1, 1] with u(-1) = u(1) = 0. The solution is sin(pi x) + sin(4 pi x) / 2."""
    model = models.perceptron([1, 32, 32, 32, 1], nn.Tanh)

    @torch.enable_grad()
    def loss(batch, input_factor):
        points = batch[0].clone().requires_grad_()
        derivative = model(points * input_factor)
        for _ in range(2):
            (derivative,) = torch.autograd.grad(derivative.sum(), points, create_graph=True)
        forcing = -(math.pi**2) * (torch.sin(math.pi * batch[0]) + 8 * torch.sin(4 * math.pi * batch[0]))
        at_ends = model(torch.tensor([[-1.0], [1.0]]) * input_factor)
        return (derivative - forcing).square().mean() + 100 * at_ends.square().mean()

    def draw(generator):
        return (2 * torch.rand(128, 1, generator=generator) - 1,)

    return Problem(model, draw, loss, (torch.linspace(-1, 1, 501)[:, None],))


def finetune(folder):
    model = models.Classifier(TINY_BERT, len(data.PACKAGES))
    model.encoder.embeddings.requires_grad_(False)
    return supervised(model, data.comments(TINY_BERT, 600), 16)


def resnet(folder):
    train, validation = data.fashion(folder)
    return supervised(models.residual_network(), data.Split(train, tuple(part[:1500] for part in validation)), 64)


def lstm(folder):
    return supervised(models.Recurrent(data.ALPHABET), data.source_code(32), 16, next_character)


def letters(folder):
    return supervised(models.perceptron([16, 64, 64, 26], nn.GELU), data.letters(folder), 128)


def minilm(folder):
    return supervised(models.Classifier(MINILM, len(data.PACKAGES)), data.comments(MINILM, 300), 16)


# GradSwarm's constants were chosen on these. Their settings are AdamW's tuned ones.
DESIGN = {
    "digits": Task(digits, 500, 0.01, decay=0.1),
    "fashion": Task(fashion, 800, 0.01, beta2=0.95, decay=0.1),
    "char": Task(char, 600, 0.02, decay=0.1),
    "pinn": Task(pinn, 1000, 0.04, beta2=0.95),
    "finetune": Task(finetune, 300, 0.002),
}

# These had no part in that choice.
LATER = {
    "resnet": Task(resnet, 300, 0.02, decay=0.1),
    "lstm": Task(lstm, 400, 0.02, decay=0.1),
    "letters": Task(letters, 1000, 0.02, decay=0.1),
    "minilm": Task(minilm, 80, 0.0003, decay=0.01, checks=10),
}
TASKS = DESIGN | LATER
