"""The networks that the tasks train."""

import math
from itertools import pairwise

import torch
from torch import nn


def perceptron(widths, activation):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def lenet():
    """Two convolutional and three linear layers, as in the paper. It gives no widths, so these are LeNet's."""
    stages = [layer for shape in ((3, 6, 5), (6, 16, 3)) for layer in (nn.Conv2d(*shape), nn.ReLU(), nn.MaxPool2d(2))]
    return nn.Sequential(*stages, nn.Flatten(), *perceptron([144, 120, 84, 10], nn.ReLU))


class DecoderLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.mix = nn.Linear(width, width, bias=False)
        up, down = nn.Linear(width, 2 * width, bias=False), nn.Linear(2 * width, width, bias=False)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down)

    def forward(self, states):
        batch, length, _ = states.shape
        parts = self.project(states).view(batch, length, 3 * self.heads, -1).transpose(1, 2).chunk(3, dim=1)
        attended = nn.functional.scaled_dot_product_attention(*parts, is_causal=True)
        states = states + self.mix(attended.transpose(1, 2).reshape_as(states))
        return states + self.feed_forward(states)


class Decoder(nn.Module):
    """A two-layer transformer that predicts each next character."""

    def __init__(self, alphabet, context, width=48):
        super().__init__()
        self.characters, self.positions = nn.Embedding(alphabet, width), nn.Embedding(context, width)
        self.layers = nn.Sequential(DecoderLayer(width, 3), DecoderLayer(width, 3), nn.LayerNorm(width))
        self.head = nn.Linear(width, alphabet)

    def forward(self, codes):
        return self.head(self.layers(self.characters(codes) + self.positions.weight))


class Classifier(nn.Module):
    """A pretrained BERT without dropout, and a new linear layer on the mean of its tokens."""

    def __init__(self, name, classes):
        from transformers import AutoModel, logging

        super().__init__()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        plain = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "add_pooling_layer": False}
        self.encoder = AutoModel.from_pretrained(name, **plain).train()
        self.head = nn.Linear(self.encoder.config.hidden_size, classes)

    def forward(self, tokens, mask):
        states = self.encoder(tokens, mask).last_hidden_state
        return self.head(torch.einsum("btw,bt->bw", states, mask / mask.sum(1, keepdim=True)))


class Residual(nn.Sequential):
    def forward(self, inputs):
        return inputs + super().forward(inputs)


def residual_network():
    def unit(inputs, outputs, stride=1):
        return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    body = [*unit(1, 16, 2), Residual(*unit(16, 16)), *unit(16, 32, 2), Residual(*unit(32, 32))]
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


class Recurrent(nn.Module):
    def __init__(self, alphabet, width=64):
        super().__init__()
        self.characters, self.head = nn.Embedding(alphabet, width // 2), nn.Linear(width, alphabet)
        self.lstm = nn.LSTM(width // 2, width, batch_first=True)

    def forward(self, codes):
        return self.head(self.lstm(self.characters(codes))[0])


class Sine(nn.Module):
    def forward(self, inputs):
        return torch.sin(30 * inputs)


def sine_network(width=48):
    """SIREN (Sitzmann and others, 2020), with its initialisation."""
    model = perceptron([2, width, width, width, 1], Sine)
    nn.init.uniform_(model[0].weight, -0.5, 0.5)
    bound = math.sqrt(6 / width) / 30
    for layer in model[2::2]:
        nn.init.uniform_(layer.weight, -bound, bound)
    return model


class Factorisation(nn.Module):
    """A rating is the product of a user's row and an item's, plus the item's bias."""

    def __init__(self, users, items, width=16):
        super().__init__()
        self.users = nn.Embedding(users, width)
        self.items = nn.Embedding(items, width)
        self.bias = nn.Parameter(torch.zeros(items))
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, user, item):
        return (self.users(user) * self.items(item)).sum(1) + self.bias[item]


class Reader(nn.Module):
    """Classifies a padded line of words by a GRU's last state."""

    def __init__(self, vocabulary, classes, width=32):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width, padding_idx=0)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.head = nn.Linear(width, classes)

    def forward(self, codes):
        return self.head(self.gru(self.words(codes))[1][0])


class VisionTransformer(nn.Module):
    """Torch's own encoder layers, on nine overlapping patches of a 14 x 14 image."""

    def __init__(self, width=32):
        super().__init__()
        self.patches = nn.Conv2d(1, width, 6, 4)
        self.positions = nn.Parameter(0.02 * torch.randn(9, width))
        options = {"dropout": 0.0, "batch_first": True, "norm_first": True}
        self.layers = nn.Sequential(*(nn.TransformerEncoderLayer(width, 2, 2 * width, **options) for _ in range(2)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 10))

    def forward(self, images):
        return self.head(self.layers(self.patches(images).flatten(2).mT + self.positions).mean(1))


class Autoencoder(nn.Module):
    """A variational one. It is given its noise, and returns each image's negative evidence bound, less a constant."""

    def __init__(self, pixels, latent):
        super().__init__()
        self.encoder = perceptron([pixels, 128, 2 * latent], nn.SiLU)
        self.decoder = perceptron([latent, 128, pixels], nn.SiLU)

    def forward(self, images, noise):
        mean, log_variance = self.encoder(images).chunk(2, dim=1)
        drawn = self.decoder(mean + noise * (log_variance / 2).exp())
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        return 2 * (drawn - images).square().sum(1) + divergence


class Denoiser(nn.Module):
    """A small U-Net with GroupNorm."""

    def __init__(self, width=8):
        super().__init__()
        self.first = nn.Conv2d(1, width, 3, padding=1)
        down = [nn.Conv2d(width, 2 * width, 4, 2, 1), nn.GroupNorm(4, 2 * width), nn.SiLU()]
        middle = [nn.Conv2d(2 * width, 2 * width, 3, padding=1), nn.GroupNorm(4, 2 * width), nn.SiLU()]
        self.coarse = Residual(*down, *middle, nn.ConvTranspose2d(2 * width, width, 2, 2))
        self.last = nn.Sequential(nn.SiLU(), nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, images):
        return self.last(self.coarse(self.first(images)))


class Transposed(nn.Sequential):
    def forward(self, inputs):
        return super().forward(inputs.mT).mT


def mixer(width=48, patches=16):
    """An MLP-Mixer (Tolstikhin and others, 2021) of two layers."""

    def layer():
        across = Residual(nn.LayerNorm(width), Transposed(perceptron([patches, 32, patches], nn.GELU)))
        return across, Residual(nn.LayerNorm(width), perceptron([width, 2 * width, width], nn.GELU))

    body = Transposed(*layer(), *layer(), nn.LayerNorm(width))
    head = nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(width, 10)
    return nn.Sequential(nn.Conv2d(1, width, 5, 3), nn.Flatten(2), body, *head)


def separable_network():
    """Depthwise and pointwise convolutions, as in MobileNet."""

    def unit(inputs, outputs, size, stride=1, groups=1):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU6())

    body = unit(3, 16, 3, 2), unit(16, 16, 3, 2, 16), unit(16, 32, 1), unit(32, 32, 3, 1, 32), unit(32, 64, 1)
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def forecaster(width=24):
    """Dilated convolutions over the last 31 values of a series."""
    layers = [layer for gap in (2, 4, 8) for layer in (nn.ReLU(), nn.Conv1d(width, width, 3, dilation=gap))]
    return nn.Sequential(nn.Conv1d(1, width, 3), *layers, nn.ReLU(), nn.Flatten(), nn.Linear(width, 1))


class GraphNetwork(nn.Module):
    """Two graph convolutions (Kipf and Welling, 2017). It classifies the nodes that it is asked about."""

    def __init__(self, features, links, classes, width=32):
        super().__init__()
        self.links = links
        self.features = links @ features
        self.layers = nn.Sequential(nn.Linear(features.shape[1], width), nn.ReLU(), nn.Dropout(0.5))
        self.head = nn.Linear(width, classes)

    def forward(self, nodes):
        return (self.links @ self.head(self.layers(self.features)))[nodes]


class Towers(nn.Module):
    """Matches the top of each image in a batch to its bottom, with a learnt temperature as in CLIP."""

    def __init__(self):
        super().__init__()
        self.towers = nn.ModuleList(perceptron([98, 128, 32], nn.GELU) for _ in range(2))
        self.sharpness = nn.Parameter(torch.tensor(2.0))

    def forward(self, images):
        halves = zip(self.towers, images.flatten(1).chunk(2, dim=1), strict=True)
        top, bottom = (nn.functional.normalize(tower(half)) for tower, half in halves)
        return nn.functional.cross_entropy(self.sharpness.exp() * top @ bottom.T, torch.arange(len(images)))


class Flow(nn.Module):
    """Four affine couplings (RealNVP). It returns each row's negative log density."""

    def __init__(self, half=8):
        super().__init__()
        self.couplings = nn.ModuleList(perceptron([half, 64, 2 * half], nn.ReLU) for _ in range(4))

    def forward(self, rows):
        kept, moved = rows.chunk(2, dim=1)
        cost = 0
        for coupling in self.couplings:
            stretch, shift = coupling(kept).chunk(2, dim=1)
            stretch = stretch.tanh()
            kept, moved = moved * stretch.exp() + shift, kept
            cost = cost - stretch.sum(1)
        return cost + (kept.square() + moved.square() + 2 * math.log(2 * math.pi)).sum(1) / 2


class Sorter(nn.Module):
    """Torch's own encoder layers, normalised after each block, which put a row of symbols in order."""

    def __init__(self, symbols, length, width=32):
        super().__init__()
        self.symbols = nn.Embedding(symbols, width)
        self.positions = nn.Embedding(length, width)
        layers = (nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0.0, batch_first=True) for _ in range(2))
        self.layers = nn.Sequential(*layers, nn.Linear(width, symbols))

    def forward(self, codes):
        return self.layers(self.symbols(codes) + self.positions.weight)


class SkipGram(nn.Module):
    """Scores whether two words are neighbours, with word2vec's initialisation."""

    def __init__(self, vocabulary, width=32):
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.contexts = nn.Embedding(vocabulary, width)
        nn.init.uniform_(self.words.weight, -0.5 / width, 0.5 / width)
        nn.init.zeros_(self.contexts.weight)

    def forward(self, word, context):
        return (self.words(word) * self.contexts(context)).sum(1)


class MaskedWord(nn.Module):
    """A pretrained BERT without dropout, with its own head, whose matrix is the table of words."""

    def __init__(self, name):
        from transformers import BertForMaskedLM, logging

        super().__init__()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        plain = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        self.model = BertForMaskedLM.from_pretrained(name, **plain).train()

    def forward(self, tokens, mask, place):
        states = self.model.bert(tokens, mask).last_hidden_state
        return self.model.cls(states[torch.arange(len(tokens)), place])


class Collaborative(nn.Module):
    """Neural collaborative filtering: a perceptron on a user's row, an item's, and their product."""

    def __init__(self, users, items, width=16):
        super().__init__()
        self.users = nn.Embedding(users, width)
        self.items = nn.Embedding(items, width)
        self.head = perceptron([3 * width, 32, 1], nn.ReLU)
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, user, item):
        tastes, traits = self.users(user), self.items(item)
        return self.head(torch.cat([tastes, traits, tastes * traits], dim=1))[:, 0]


class SeriesReader(nn.Module):
    def __init__(self, outputs, width=32):
        super().__init__()
        self.lstm = nn.LSTM(1, width, batch_first=True)
        self.head = nn.Linear(width, outputs)

    def forward(self, series):
        return self.head(self.lstm(series.mT)[0][:, -1])


class FourierFeatures(nn.Module):
    """Of points in a plane, at fixed random frequencies (Tancik and others, 2020)."""

    def __init__(self, count):
        super().__init__()
        self.frequencies = 15 * torch.randn(2, count)

    def forward(self, points):
        phases = points @ self.frequencies
        return torch.cat([phases.sin(), phases.cos()], dim=1)


class Experts(nn.Module):
    """A soft mixture of perceptrons, whose matrices are stacked in tensors of three axes."""

    def __init__(self, inputs, outputs, count=4, width=32):
        super().__init__()
        self.norm = nn.BatchNorm1d(inputs)
        self.gate = nn.Linear(inputs, count)
        self.up = nn.Parameter(torch.randn(count, inputs, width) / math.sqrt(inputs))
        self.down = nn.Parameter(torch.randn(count, width, outputs) / math.sqrt(width))

    def forward(self, rows):
        rows = self.norm(rows)
        return torch.einsum("ebo,be->bo", (rows @ self.up).relu() @ self.down, self.gate(rows).softmax(1))


class TiedAutoencoder(nn.Module):
    """It is given images with a fifth of their pixels dropped, and decodes with its encoder's matrix."""

    def __init__(self, pixels, latent):
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.encoder = nn.Linear(pixels, latent)
        self.bias = nn.Parameter(torch.zeros(pixels))

    def forward(self, images):
        return self.encoder(self.dropout(images)).relu() @ self.encoder.weight + self.bias


class Heads(nn.Module):
    """Attention among the rows of an image. Each projection's heads are stacked in one tensor."""

    def __init__(self, rows=14, width=32, heads=3, size=16):
        super().__init__()
        self.embed = nn.Linear(rows, width)
        self.positions = nn.Parameter(0.02 * torch.randn(1, rows, width))
        self.projections = nn.ParameterList(torch.randn(heads, width, size) / math.sqrt(width) for _ in range(3))
        self.mix = nn.Parameter(torch.randn(heads, size, width) / math.sqrt(heads * size))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Flatten(), nn.Linear(rows * width, 10))

    def forward(self, images):
        states = self.embed(images) + self.positions
        attended = nn.functional.scaled_dot_product_attention(*(states @ each for each in self.projections))
        return self.head(states[:, 0] + (attended @ self.mix).sum(1))


def long_kernels(width=12):
    first = nn.Conv1d(1, width, 29, 4), nn.BatchNorm1d(width), nn.ReLU()
    second = nn.Conv1d(width, 2 * width, 19, 4), nn.BatchNorm1d(2 * width), nn.ReLU()
    return nn.Sequential(nn.Flatten(2), *first, *second, nn.Flatten(), nn.Linear(12 * width, 10))


class PointSet(nn.Module):
    """Reads an image as a set of its 32 brightest points, each with its place and brightness."""

    def __init__(self, width=48):
        super().__init__()
        self.register_buffer("places", torch.cartesian_prod(*[torch.linspace(-1, 1, 20)] * 2))
        self.each = perceptron([3, width, width], nn.ReLU)
        self.all = perceptron([width, width, 10], nn.ReLU)

    def forward(self, images):
        brightness, pixels = images[:, 0].flatten(1).topk(32)
        return self.all(self.each(torch.cat([self.places[pixels], brightness[..., None]], 2)).amax(1))


class NeuralODE(nn.Module):
    """Four midpoint steps along a learned field."""

    def __init__(self, inputs, outputs, width=32):
        super().__init__()
        self.enter = nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, width))
        self.field = perceptron([width, 2 * width, width], nn.Tanh)
        self.leave = nn.Linear(width, outputs)

    def forward(self, rows):
        states = self.enter(rows)
        for _ in range(4):
            states = states + self.field(states + self.field(states) / 8) / 4
        return self.leave(states)


class Gated(nn.Module):
    """A residual SwiGLU block."""

    def __init__(self, width):
        super().__init__()
        self.up = nn.Sequential(nn.RMSNorm(width), nn.Linear(width, 4 * width, bias=False))
        self.down = nn.Linear(2 * width, width, bias=False)

    def forward(self, states):
        gate, value = self.up(states).chunk(2, dim=-1)
        return states + self.down(nn.functional.silu(gate) * value)


def upsampler(width=16):
    """From 7 x 7 pixels to 14 x 14."""
    layers = nn.Conv2d(1, width, 3, padding=1), nn.PReLU(), nn.ConvTranspose2d(width, width, 4, 2, 1), nn.PReLU()
    return nn.Sequential(nn.AvgPool2d(2), *layers, nn.Conv2d(width, 1, 3, padding=1))
