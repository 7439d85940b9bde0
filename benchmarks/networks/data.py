"""The data sets, each split into training and validation examples.

`digits.png`, `baboon.jpg` and `letter-recognition.data` come from Debian's opencv-doc, the `*-ubyte.gz` files from its
dataset-fashion-mnist. Text comes from the standard library of the running Python.
"""

import gzip
import re
import sysconfig
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

STDLIB = Path(sysconfig.get_paths()["stdlib"])
PACKAGES = ("asyncio", "email", "importlib", "logging", "multiprocessing", "unittest", "urllib", "xml")
ALPHABET = 96  # printable ASCII, and one code for everything else


class Split(NamedTuple):
    """Tensors that share their first axis; the last one is the target."""

    train: tuple[torch.Tensor, ...]
    validation: tuple[torch.Tensor, ...]


def split(held_out, *columns):
    order = torch.randperm(len(columns[0]), generator=torch.Generator().manual_seed(0))
    parts = order[:-held_out], order[-held_out:]
    return Split(*(tuple(column[part] for column in columns) for part in parts))


def corrupted(examples, count, share):
    """The first `count` training examples, with this share of their labels drawn at random."""
    (inputs, labels), validation = examples
    generator = torch.Generator().manual_seed(0)
    wrong = torch.rand(count, generator=generator) < share
    drawn = torch.randint(int(labels.max()) + 1, (count,), generator=generator)
    return Split((inputs[:count], torch.where(wrong, drawn, labels[:count])), validation)


@cache
def digits(folder):
    """5,000 handwritten digits of 3 x 20 x 20 pixels, cut from one sheet that holds five rows of each."""
    sheet = torch.from_numpy(np.array(Image.open(folder / "digits.png").convert("RGB"))) / 255
    cells = sheet.unfold(0, 20, 20).unfold(1, 20, 20).flatten(0, 1)
    return split(1000, cells.contiguous(), torch.arange(10).repeat_interleave(500))


@cache
def fashion(folder):
    """Fashion-MNIST (Xiao, Rasul and Vollgraf), averaged down to 1 x 14 x 14 and standardised."""

    def load(prefix, count):
        pixels = gzip.decompress((folder / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16 : 16 + count * 784]
        labels = gzip.decompress((folder / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8 : 8 + count]
        images = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(count, 1, 28, 28) / 255
        return (torch.nn.functional.avg_pool2d(images, 2) - 0.286) / 0.32, torch.tensor(list(labels))

    return Split(load("train", 40_000), load("t10k", 5_000))


@cache
def source_code(context, held_out=192):
    """Windows of Python source and the same windows one character on. Every tenth module is held out."""
    modules = sorted(STDLIB.glob("[a-z]*.py"))

    def windows(paths):
        codes = torch.frombuffer(bytearray().join(path.read_bytes() for path in paths), dtype=torch.uint8).long() - 32
        codes[(codes < 0) | (codes >= ALPHABET)] = ALPHABET - 1
        return codes.unfold(0, context + 1, 1)

    train = windows(path for index, path in enumerate(modules) if index % 10)
    held = windows(modules[::10])
    held = held[:: len(held) // held_out]
    return Split((train[:, :-1], train[:, 1:]), (held[:, :-1], held[:, 1:]))


def sources_of(package):
    return [path for path in sorted((STDLIB / package).rglob("*.py")) if "test" not in path.relative_to(STDLIB).parts]


@cache
def comments(model_name, held_out):
    """Comment lines as 16 tokens and their mask, labelled with the package that they come from."""
    from transformers import AutoTokenizer

    labelled = {}
    for label, package in enumerate(PACKAGES):
        for path in sources_of(package):
            lines = map(str.strip, path.read_text(encoding="utf-8").splitlines())
            labelled |= {line[1:]: label for line in lines if line.startswith("#") and len(line.split()) > 6}
    tokenize = AutoTokenizer.from_pretrained(model_name)
    tokens = tokenize(list(labelled), max_length=16, truncation=True, padding="max_length", return_tensors="pt")
    return split(held_out, tokens.input_ids, tokens.attention_mask, torch.tensor(list(labelled.values())))


@cache
def letters(folder):
    """Slate's letter recognition table from the UCI repository: 16 whole numbers from 0 to 15, left unscaled."""
    table = np.loadtxt(folder / "letter-recognition.data", delimiter=",", converters={0: lambda c: ord(c) - ord("A")})
    return split(4000, torch.tensor(table[:, 1:], dtype=torch.float32), torch.tensor(table[:, 0]).long())


@cache
def photograph(folder):
    """The coordinates of 64 x 64 pixels, and their brightness in OpenCV's picture of a baboon; all from -1 to 1."""
    pixels = np.array(Image.open(folder / "baboon.jpg").convert("L").resize((64, 64), Image.Resampling.BOX))
    columns = torch.cartesian_prod(*[torch.linspace(-1, 1, 64)] * 2), torch.tensor(pixels).view(-1, 1) / 127.5 - 1
    return Split(columns, columns)


@cache
def ratings(users, items):
    """Simulated ratings: tastes of rank 4 and an item's quality, plus noise. A few items get most of them."""
    generator = torch.Generator().manual_seed(0)
    tastes = torch.randn(users, 4, generator=generator)
    traits = torch.randn(items, 5, generator=generator)
    user = torch.randint(users, (150_000,), generator=generator)
    item = torch.multinomial(1 / (10 + torch.arange(items)), len(user), replacement=True, generator=generator)
    liking = (tastes[user] * traits[item, :4]).sum(1) + traits[item, 4]
    return split(10_000, user, item, 0.5 * (liking + torch.randn(len(user), generator=generator)))


@cache
def lines_of_words(vocabulary, length):
    """Lines of source as codes of their words, padded in front with 0, and labelled with their package."""
    labelled = {}
    for label, package in enumerate(PACKAGES):
        for path in sources_of(package):
            lines = (re.findall(r"[a-z]+", line.lower()) for line in path.read_text(encoding="utf-8").splitlines())
            labelled |= {tuple(words[:length]): label for words in lines if len(words) > 3}
    common = Counter(word for words in labelled for word in words).most_common(vocabulary - 2)
    codes = {word: code for code, (word, _) in enumerate(common, 2)}
    rows = [[0] * (length - len(words)) + [codes.get(word, 1) for word in words] for words in labelled]
    return split(2000, torch.tensor(rows), torch.tensor(list(labelled.values())))


@cache
def neighbours(vocabulary):
    """Pairs of words. Half stand side by side in a line of source, and half are shuffled."""
    lines = lines_of_words(vocabulary, 12).train[0]
    pairs = lines.unfold(1, 2, 1).flatten(0, 1)
    word, context = pairs[(pairs > 1).all(1)].T
    shuffled = context[torch.randperm(len(context), generator=torch.Generator().manual_seed(0))]
    real = torch.cat([torch.ones(len(word)), torch.zeros(len(word))])
    return split(10_000, word.repeat(2), torch.cat([context, shuffled]), real)


@cache
def masked_comments(model_name):
    """Each training comment with one token masked, at each of six places; each validation comment at one."""
    from transformers import AutoTokenizer

    blank = AutoTokenizer.from_pretrained(model_name).mask_token_id

    def masked(tokens, mask):
        place = 1 + torch.arange(len(tokens)) * 6 // len(tokens)
        return tokens.scatter(1, place[:, None], blank), mask, place, tokens[torch.arange(len(tokens)), place]

    train, validation = comments(model_name, 600)
    return Split(masked(*(column.repeat(6, 1) for column in train[:2])), masked(*validation[:2]))


@cache
def chaos():
    """Windows of 31 noisy values of the Mackey-Glass equation, and the value ten later. The last tenth validates."""
    series = [1.2] * 18
    for _ in range(30_000):
        series.append(0.9 * series[-1] + 0.2 * series[-18] / (1 + series[-18] ** 10))
    values = 4 * (torch.tensor(series) - 0.9)
    values += 0.05 * torch.randn(len(values), generator=torch.Generator().manual_seed(0))
    return Split(*((part[:, None, :31], part[:, -1:]) for part in values.unfold(0, 41, 1).split(27_000)))


@cache
def communities(nodes=2000, classes=8):
    """A simulated graph: each node's features, the normalised links, and the nodes with their classes."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(classes, (nodes,), generator=generator)
    features = 0.15 * torch.randn(classes, 64, generator=generator)[labels] + torch.randn(
        nodes, 64, generator=generator
    )
    linked = torch.rand(nodes, nodes, generator=generator) < torch.where(labels[:, None] == labels, 0.01, 0.0007)
    links = (linked | linked.T).float().fill_diagonal_(1)
    weights = links.sum(1).rsqrt()
    return features, (weights[:, None] * links * weights).to_sparse(), split(1000, torch.arange(nodes), labels)


@cache
def shuffled_rows(symbols, length):
    rows = torch.randint(symbols, (50_000, length), generator=torch.Generator().manual_seed(0))
    return split(500, rows, rows.sort().values)


@cache
def friedman():
    """Friedman's first function of ten inputs, five of them idle, with noise of 1. The targets are left unscaled."""
    generator = torch.Generator().manual_seed(0)
    inputs = torch.rand(25_000, 10, generator=generator)
    a, b, c, d, e = inputs.T[:5]
    targets = 10 * torch.sin(torch.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return split(5000, inputs, (targets + torch.randn(len(inputs), generator=generator))[:, None])


@cache
def squares(folder):
    """Fashion-MNIST's images with their middle blanked, and that middle."""

    def cut(images, _):
        outside = images.clone()
        outside[..., 4:10, 4:10] = 0
        return outside.flatten(1), images[..., 4:10, 4:10].flatten(1)

    return Split(*(cut(*part) for part in fashion(folder)))


@cache
def claims():
    """Simulated counts, mostly 0, whose rate depends on a few of twelve inputs."""
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(45_000, 12, generator=generator)
    a, b, c, d = inputs.T[:4]
    rates = torch.exp(torch.sin(2 * a) + torch.tanh(b * c) + 0.5 * d.abs() - 1.5)
    return split(5000, inputs, torch.poisson(rates, generator)[:, None])


@cache
def noised_letters(folder):
    """The letters' rows, standardised and mixed with noise in a given proportion, and that noise."""
    generator = torch.Generator().manual_seed(0)

    def mix(rows, copies):
        rows = ((rows - rows.mean(0)) / rows.std(0)).repeat(copies, 1)
        angles = torch.pi / 2 * torch.rand(len(rows), 1, generator=generator)
        noise = torch.randn(rows.shape, generator=generator)
        return torch.cat([angles.cos() * rows + angles.sin() * noise, angles.cos(), angles.sin()], 1), noise

    train, validation = letters(folder)
    return Split(mix(train[0], 8), mix(validation[0], 1))
