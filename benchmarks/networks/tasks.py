"""The tasks: a model, its batches and its loss. The same seed gives every optimizer the same of each."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss

from benchmarks.networks import data, models, pendulum

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Problem(NamedTuple):
    model: nn.Module
    draw: Callable  # generator -> a training batch, whose first tensor is the input
    loss: Callable  # (batch, factor on the input) -> loss
    validation: tuple
    score: Callable | None = None  # batch -> validation loss, if `loss` is only a surrogate for it


class Knobs(NamedTuple):
    """What is tuned for a peer."""

    rate: float
    beta2: float = 0.999
    decay: float = 0.1


class Task(NamedTuple):
    build: Callable  # data folder -> Problem
    steps: int
    knobs: Knobs  # AdamW's tuned ones, or where the search for them starts
    searched: bool = False  # whether they are the tuned ones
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


def lora(folder):
    from peft import LoraConfig, inject_adapter_in_model

    model = models.Classifier(TINY_BERT, len(data.PACKAGES))
    inject_adapter_in_model(LoraConfig(r=8, lora_alpha=16, target_modules=["query", "value"]), model.encoder)
    return supervised(model, data.comments(TINY_BERT, 600), 16)


def sine(folder):
    return supervised(models.sine_network(), data.photograph(folder), 512, mse_loss)


def ratings(folder):
    sizes = 5000, 2000
    return supervised(models.Factorisation(*sizes), data.ratings(*sizes), 512, mse_loss)


def single(folder):
    return supervised(models.perceptron([16, 64, 26], nn.ReLU), data.letters(folder), 1)


def noisy(folder):
    """Three training labels in ten are drawn at random, and each example is met 20 times."""
    model = nn.Sequential(nn.Flatten(), *models.perceptron([196, 64, 10], nn.ReLU))
    return supervised(model, data.corrupted(data.fashion(folder), 3200, 0.3), 64)


def long(folder):
    layers = models.perceptron([60, 64, 64, data.ALPHABET], nn.GELU)
    model = nn.Sequential(nn.Embedding(data.ALPHABET, 10), nn.Flatten(), *layers)
    windows = data.source_code(6, 10_000)
    return supervised(model, data.Split(*((codes, following[:, -1]) for codes, following in windows)), 64)


def policy(folder):
    model = models.perceptron([3, 32, 32, 3], nn.Tanh)
    return Problem(
        model,
        lambda generator: pendulum.episodes(32, generator),
        lambda batch, _: pendulum.surrogate(model, batch),
        pendulum.episodes(1000, torch.Generator().manual_seed(0)),
        lambda batch: pendulum.cost(model, batch),
    )


def gru(folder):
    return supervised(models.Reader(3000, len(data.PACKAGES)), data.lines_of_words(3000, 8), 64)


def words(folder):
    model = nn.Sequential(nn.EmbeddingBag(5000, 64, padding_idx=0), nn.Linear(64, len(data.PACKAGES)))
    return supervised(model, data.lines_of_words(5000, 12), 64)


def vit(folder):
    train, validation = data.fashion(folder)
    return supervised(models.VisionTransformer(), data.Split(train, tuple(part[:1500] for part in validation)), 32)


def with_noise(model, images, batch_size, noise_shape, loss):
    """A problem whose batches are images, each with Gaussian noise of its own."""
    train, validation = images

    def draw(generator):
        rows = torch.randint(len(train), (batch_size,), generator=generator)
        return train[rows], torch.randn(batch_size, *noise_shape, generator=generator)

    noise = torch.randn(500, *noise_shape, generator=torch.Generator().manual_seed(0))
    return Problem(model, draw, lambda batch, input_factor: loss(*batch), (validation[:500], noise))


def vae(folder):
    model = models.Autoencoder(196, 8)
    images = [part[0].flatten(1) for part in data.fashion(folder)]
    return with_noise(model, images, 128, (8,), lambda clean, noise: model(clean, noise).mean())


def denoiser(folder):
    model = models.Denoiser()
    images = [part[0] for part in data.fashion(folder)]
    return with_noise(model, images, 16, (1, 14, 14), lambda clean, noise: mse_loss(model(clean + noise / 2), noise))


def deep(folder):
    """Eight hidden layers with neither normalisation nor shortcuts."""
    return supervised(models.perceptron([16, *[48] * 8, 26], nn.ELU), data.letters(folder), 128)


def wide(folder):
    model = nn.Sequential(nn.Flatten(), nn.Linear(196, 512), nn.ReLU(), nn.Dropout(0.2), nn.Linear(512, 10))
    return supervised(model, data.fashion(folder), 64)


def mixer(folder):
    train, validation = data.fashion(folder)
    return supervised(models.mixer(), data.Split(train, tuple(part[:1500] for part in validation)), 32)


def separable(folder):
    return supervised(models.separable_network(), data.digits(folder), 32)


def forecast(folder):
    return supervised(models.forecaster(), data.chaos(), 64, mse_loss)


def graph(folder):
    features, links, nodes = data.communities()
    return supervised(models.GraphNetwork(features, links, 8), nodes, 256)


def unlabelled(model, split, batch_size):
    """A problem whose model returns its own loss."""
    return supervised(model, split, batch_size, lambda losses, _: losses.mean())


def towers(folder):
    train, validation = data.fashion(folder)
    return unlabelled(models.Towers(), data.Split(train, tuple(part[:1000] for part in validation)), 128)


def flow(folder):
    """The density of the letters' table, with its whole numbers spread evenly over their intervals."""
    generator = torch.Generator().manual_seed(0)
    parts = (((rows + torch.rand(rows.shape, generator=generator) - 7) / 2, y) for rows, y in data.letters(folder))
    return unlabelled(models.Flow(), data.Split(*parts), 128)


def sorter(folder):
    return supervised(models.Sorter(40, 10), data.shuffled_rows(40, 10), 32, next_character)


def skipgram(folder):
    return supervised(models.SkipGram(3000), data.neighbours(3000), 512, binary_cross_entropy_with_logits)


def categories(folder):
    """Each column of the letters' table is taken for a category, with its own rows in one embedding."""
    model = nn.Sequential(nn.Embedding(256, 8), nn.Flatten(), *models.perceptron([128, 96, 26], nn.ReLU))
    parts = ((rows.long() + 16 * torch.arange(16), labels) for rows, labels in data.letters(folder))
    return supervised(model, data.Split(*parts), 128)


def friedman(folder):
    return supervised(models.perceptron([10, 64, 64, 1], nn.ReLU), data.friedman(), 64, mse_loss)


def inpaint(folder):
    return supervised(models.perceptron([196, 256, 256, 36], nn.LeakyReLU), data.squares(folder), 256, l1_loss)


def masked(folder):
    return supervised(models.MaskedWord(TINY_BERT), data.masked_comments(TINY_BERT), 32)


def mislabelled(folder):
    model = models.perceptron([16, 96, 96, 26], nn.SiLU)
    return supervised(model, data.corrupted(data.letters(folder), 5000, 0.2), 64)


def scarce(folder):
    """500 examples, each of which is met 19 times."""
    layers = nn.Conv2d(3, 12, 5, 2), nn.ReLU(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(768, 10)
    return supervised(nn.Sequential(*layers), data.corrupted(data.digits(folder), 500, 0), 32)


def phrases(folder):
    convolution = models.Transposed(nn.Conv1d(24, 48, 3), nn.ReLU(), nn.AdaptiveMaxPool1d(1))
    layers = nn.Embedding(4000, 24, padding_idx=0), convolution, nn.Flatten(), nn.Linear(48, len(data.PACKAGES))
    return supervised(nn.Sequential(*layers), data.lines_of_words(4000, 10), 64)


def collaborative(folder):
    sizes = 2000, 1000
    return supervised(models.Collaborative(*sizes), data.ratings(*sizes), 256, mse_loss)


def quantiles(folder):
    levels = torch.tensor([0.1, 0.5, 0.9])

    def pinball(predicted, target):
        return ((target - predicted) * (levels - (target < predicted).float())).mean()

    return supervised(models.SeriesReader(len(levels)), data.chaos(), 32, pinball)


def fourier(folder):
    model = nn.Sequential(models.FourierFeatures(32), *models.perceptron([64, 64, 64, 1], nn.ReLU))
    return supervised(model, data.photograph(folder), 512, mse_loss)


def experts(folder):
    return supervised(models.Experts(16, 26), data.letters(folder), 128)


def tied(folder):
    images = ((images.flatten(1), images.flatten(1)) for images, _ in data.fashion(folder))
    return supervised(models.TiedAutoencoder(196, 32), data.Split(*images), 128, mse_loss)


def mixture(folder):
    """The density of Friedman's targets, as a mixture of three Gaussians."""

    def surprise(outputs, target):
        logits, means, log_deviations = outputs.chunk(3, dim=1)
        densities = torch.distributions.Normal(means, log_deviations.exp(), validate_args=False).log_prob(target)
        return -(logits.log_softmax(1) + densities).logsumexp(1).mean()

    return supervised(models.perceptron([10, 48, 48, 9], nn.Tanh), data.friedman(), 128, surprise)


def biases(folder):
    """BitFit: of the pretrained weights, only the biases train."""
    model = models.Classifier(TINY_BERT, len(data.PACKAGES))
    for name, parameter in model.encoder.named_parameters():
        parameter.requires_grad_(name.endswith("bias"))
    return supervised(model, data.comments(TINY_BERT, 600), 16)


def heads(folder):
    return supervised(models.Heads(), data.fashion(folder), 64)


def kernels(folder):
    return supervised(models.long_kernels(), data.fashion(folder), 64)


def points(folder):
    return supervised(models.PointSet(), data.digits(folder), 32)


def ode(folder):
    return supervised(models.NeuralODE(16, 26), data.letters(folder), 128)


def gated(folder):
    layers = nn.Flatten(), nn.Linear(196, 48), *(models.Gated(48) for _ in range(3)), nn.RMSNorm(48), nn.Linear(48, 10)
    return supervised(nn.Sequential(*layers), data.fashion(folder), 128)


def upsample(folder):
    images = ((images, images) for images, _ in data.fashion(folder))
    return supervised(models.upsampler(), data.Split(*images), 32, mse_loss)


def counts(folder):
    return supervised(models.perceptron([12, 64, 64, 1], nn.GELU), data.claims(), 256, nn.PoissonNLLLoss(full=True))


def diffusion(folder):
    return supervised(models.perceptron([18, 128, 128, 128, 16], nn.SiLU), data.noised_letters(folder), 256, mse_loss)


def normed(folder):
    model = models.perceptron([16, 64, 64, 64, 26], nn.ELU)
    for layer in model[::2]:
        nn.utils.parametrizations.weight_norm(layer)
    return supervised(model, data.letters(folder), 128)


# GradSwarm's rules and constants were chosen on these.
DESIGN = {
    "digits": Task(digits, 500, Knobs(0.01), searched=True),
    "fashion": Task(fashion, 800, Knobs(0.01, beta2=0.95), searched=True),
    "char": Task(char, 600, Knobs(0.02), searched=True),
    "pinn": Task(pinn, 1000, Knobs(0.04, beta2=0.95, decay=0.0), searched=True),
    "finetune": Task(finetune, 300, Knobs(0.002, decay=0.0), searched=True),
    "resnet": Task(resnet, 300, Knobs(0.02), searched=True),
    "lstm": Task(lstm, 400, Knobs(0.16), searched=True),
    "letters": Task(letters, 1000, Knobs(0.02), searched=True),
    "minilm": Task(minilm, 80, Knobs(0.0003, decay=0.01), searched=True, checks=8),
    "lora": Task(lora, 300, Knobs(0.005, 0.95, 0.1), searched=True, checks=10),
    "sine": Task(sine, 400, Knobs(0.002, 0.95, 0.01), searched=True),
    "ratings": Task(ratings, 1000, Knobs(0.04), searched=True),
    "single": Task(single, 3000, Knobs(0.005, 0.95, 0.01), searched=True),
    "noisy": Task(noisy, 1000, Knobs(0.004, 0.95, 0.01), searched=True),
    "long": Task(long, 15_000, Knobs(0.01, decay=0.01), searched=True),
    "policy": Task(policy, 200, Knobs(0.04, beta2=0.95), searched=True),
    "gru": Task(gru, 400, Knobs(0.04), searched=True),
    "words": Task(words, 600, Knobs(0.04), searched=True),
    "vit": Task(vit, 400, Knobs(0.005, decay=0.01), searched=True),
    "vae": Task(vae, 600, Knobs(0.01, decay=0.01), searched=True),
    "denoiser": Task(denoiser, 400, Knobs(0.02, beta2=0.95), searched=True),
    "deep": Task(deep, 600, Knobs(0.02, 0.95, 0.01), searched=True),
    "wide": Task(wide, 600, Knobs(0.005, 0.95, 0.01), searched=True),
    "mixer": Task(mixer, 400, Knobs(0.005, 0.95, 0.01), searched=True),
    "separable": Task(separable, 400, Knobs(0.04, 0.999, 0.1), searched=True),
    "forecast": Task(forecast, 600, Knobs(0.01, 0.95, 0.01), searched=True),
    "graph": Task(graph, 200, Knobs(0.02, 0.999, 0.1), searched=True),
    "towers": Task(towers, 600, Knobs(0.005, 0.95, 0.01), searched=True),
    "flow": Task(flow, 600, Knobs(0.04, 0.999, 0.1), searched=True),
    "sorter": Task(sorter, 300, Knobs(0.02, 0.95, 0.1), searched=True),
    "skipgram": Task(skipgram, 1000, Knobs(0.04, 0.999, 0.1), searched=True),
    "categories": Task(categories, 800, Knobs(0.04, 0.95, 0.1), searched=True),
    "friedman": Task(friedman, 1000, Knobs(0.04, 0.95, 0.01), searched=True),
    "inpaint": Task(inpaint, 400, Knobs(0.01, 0.95, 0.01), searched=True),
    "masked": Task(masked, 100, Knobs(0.00025, 0.95, 1.0), searched=True, checks=10),
    "experts": Task(experts, 600, Knobs(0.08, 0.95, 0.01), searched=True),
}

# GradSwarm first ran on these after its method was frozen.
HELD_OUT = {
    "mislabelled": Task(mislabelled, 1000, Knobs(0.01, 0.95, 0.01), searched=True),
    "scarce": Task(scarce, 300, Knobs(0.00125, 0.999, 0.01), searched=True),
    "phrases": Task(phrases, 500, Knobs(0.04, 0.999, 0.1), searched=True),
    "collaborative": Task(collaborative, 1000, Knobs(0.04, 0.999, 0.1), searched=True),
    "quantiles": Task(quantiles, 400, Knobs(0.01, 0.999, 0.1), searched=True),
    "fourier": Task(fourier, 400, Knobs(0.02, 0.95, 0.01), searched=True),
    "tied": Task(tied, 600, Knobs(0.01, 0.95, 0.1), searched=True),
    "mixture": Task(mixture, 800, Knobs(0.04, 0.95, 0.1), searched=True),
    "biases": Task(biases, 200, Knobs(0.04, 0.95, 0.1), searched=True, checks=10),
    "heads": Task(heads, 500, Knobs(0.02), searched=True),
    "kernels": Task(kernels, 400, Knobs(0.02), searched=True),
    "points": Task(points, 600, Knobs(0.02), searched=True),
    "ode": Task(ode, 500, Knobs(0.08), searched=True),
    "gated": Task(gated, 600, Knobs(0.005, 0.95, 0.01), searched=True),
    "upsample": Task(upsample, 400, Knobs(0.08, 0.95, 0.01), searched=True),
    "counts": Task(counts, 600, Knobs(0.02), searched=True),
    "diffusion": Task(diffusion, 800, Knobs(0.02, decay=0.01), searched=True),
    "normed": Task(normed, 800, Knobs(0.04, 0.95, 0.01), searched=True),
}
TASKS = DESIGN | HELD_OUT
