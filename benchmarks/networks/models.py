"""The networks that the tasks train."""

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
