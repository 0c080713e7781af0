"""Train a network of eyefold/anatomy/maps.py on synthetic B-scans, and write its ONNX file.

python scripts/train_line_finder.py src/eyefold/anatomy/hooked.onnx --hooked --steps 15000
python scripts/train_line_finder.py src/eyefold/anatomy/bordered.onnx
"""

import argparse
import copy
import string

import cv2
import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

from eyefold.anatomy.maps import INPUT_SHAPE, MAP_SHAPE, network_input
from eyefold.anatomy.synthetic import synthetic_scan

BATCH = 6


def block(inputs, outputs, stride=1, dilation=(1, 1), size=3):
    padding = tuple(each * (size - 1) // 2 for each in dilation)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class LineFinder(nn.Module):
    """A U-Net whose deepest level sees the whole width. It gives tissue, membrane, left end and right end."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(
            [
                block(1, 16, 2, size=6),
                nn.Sequential(block(16, 32, 2), block(32, 32)),
                nn.Sequential(block(32, 48, 2), block(48, 48)),
                block(48, 64, 2),
            ]
        )
        self.wide = nn.ModuleList(block(64, 64, dilation=each) for each in ((1, 1), (2, 2), (2, 4)))
        self.narrow = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in ((64, 48), (48, 32), (32, 16)))
        self.up = nn.ModuleList(block(width, width) for width in (48, 32, 16))
        self.head = nn.Conv2d(16, 4, 1)
        self.head.bias.data = torch.tensor([0.0, -4.0, -9.0, -9.0])

    def forward(self, features):
        skipped = []
        for level in self.down:
            skipped.append(features := level(features))
        for layer in self.wide:
            features = features + layer(features)
        for narrow, up, skip in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            features = up(skip + functional.interpolate(narrow(features), scale_factor=2.0))
        return self.head(features)


def as_screenshot(random, picture):
    """Boxes, captions, arrows, a colour bar and blank margins, anywhere."""
    height, width = picture.shape
    bright = float(np.quantile(picture[::3, ::3], 0.99))
    layer = np.zeros((2 * height, 2 * width), np.uint8)
    for _ in range(random.integers(0, 5)):
        x = int(2 * width * random.choice([random.uniform(0, 0.03), random.uniform(0, 0.95)]))
        y = int(2 * height * random.choice([random.uniform(0, 0.1), random.uniform(0, 0.98)], p=[0.7, 0.3]))
        boxed, wide, tall = random.random() < 0.5, random.integers(30, 70), random.integers(12, 20)
        for top in range(y, y + tall * random.integers(1, 5 if boxed else 2), tall):
            text = "".join(random.choice(list(string.ascii_letters + string.digits + "->"), random.integers(2, 7)))
            cv2.putText(layer, text, (x + 3, top + tall - 4), 0, random.uniform(0.25, 0.5), 255)
            if boxed:
                cv2.rectangle(layer, (x, top), (x + wide, top + tall - 2), 255)
        if random.random() < 0.3:
            cv2.arrowedLine(layer, (x + wide, y + 8), (x + 2 * wide, y + 8), 255)
    cover = cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA) / 255
    picture += (bright * random.uniform(0.8, 1.8) - picture) * cover
    if random.random() < 0.5:
        top, left, right = height - random.integers(4, 12), random.integers(0, 60), width - random.integers(1, 60)
        ramp = np.linspace(random.uniform(-1, 0), random.uniform(1, 3), right - left).clip(0, random.uniform(1, 1.6))
        picture[top : top + random.integers(2, 6), left:right] = bright * ramp[:: random.choice([1, 1, -1])]
    for margin in (picture, picture[::-1], picture.T, picture.T[::-1]):
        if random.random() < 0.15:
            margin[: random.integers(1, 9)] = random.choice([0, 0, bright])


def example(random, hooked):
    """The input; the tissue and membrane targets; and each end's distribution, "nowhere" last."""
    scan = synthetic_scan(random, INPUT_SHAPE, disc=random.random() < 0.86, hard=random.random() < 0.92, hooked=hooked)
    picture = np.clip(scan.pixels, random.uniform(-0.1, 0.08), random.uniform(0.7, 1.4))
    picture = (picture - picture.min()) ** np.exp(random.normal(0.05, 0.25))
    if random.random() < 0.2:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.3, 1.3), sigmaY=random.uniform(0.3, 0.9))
    if random.random() < 0.5:
        as_screenshot(random, picture)
    rows, columns = np.arange(MAP_SHAPE[0])[:, None], np.arange(MAP_SHAPE[1])
    tissue = cv2.resize(scan.tissue, MAP_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    membrane = np.nan_to_num(np.exp(-((rows - (scan.membrane.reshape(-1, 2).mean(axis=1) - 0.5) / 2) ** 2) / 1.5))
    places = (scan.bmo - 0.5) / 2
    if (odd := random.random()) < 0.025:  # upside down, a negative, or no B-scan at all: nothing is to be found
        blobs = cv2.resize(random.random(random.integers(3, 40, 2), np.float32), INPUT_SHAPE[::-1], interpolation=2)
        picture = picture[::-1].copy() if odd < 0.012 else -picture if odd < 0.017 else blobs
        tissue, membrane, places = tissue * 0 + 0.5, membrane * 0, places * np.nan
    ends = np.zeros((2, tissue.size + 1))
    for end, (x, y) in zip(ends, places, strict=True):
        if 1 < x < MAP_SHAPE[1] - 2 and 0 < y < MAP_SHAPE[0] - 1:
            end[:-1] = np.exp(-np.minimum((columns - x) ** 2 + (rows - y) ** 2, 60) / 1.0).ravel()
        else:
            end[-1] = 1
    return network_input(picture)[None], np.stack([tissue, membrane]), ends / ends.sum(axis=1, keepdims=True)


def batch(random, hooked):
    parts = zip(*(example(random, hooked) for _ in range(BATCH)), strict=True)
    return [torch.from_numpy(np.stack(part).astype(np.float32)) for part in parts]


def losses(logits, regions, ends):
    errors = functional.binary_cross_entropy_with_logits(logits[:, :2], regions, reduction="none")
    # The ILM is read off the tissue's outline, so the outline counts for more.
    outline = functional.max_pool2d(regions[:, :1], 3, 1, 1) + functional.max_pool2d(-regions[:, :1], 3, 1, 1)
    places = functional.pad(logits[:, 2:].flatten(2), (0, 1)).log_softmax(dim=2)
    parts = (
        12 * (errors[:, :1] * (1 + 3 * outline)).mean(),
        15 * errors[:, 1].mean(),
        -0.4 * (ends * places).sum(2).mean(),
    )
    return torch.stack(parts)


def export(network, path):
    plain = copy.deepcopy(network).eval().to(memory_format=torch.contiguous_format)
    model = torch.onnx.export(plain, (torch.zeros(1, 1, *INPUT_SHAPE),), opset_version=18, verbose=False).model_proto
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # they hold source paths
    onnx.save(model, path)


def train(steps, seed, hooked):
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    random, network = np.random.default_rng(seed), LineFinder().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps, pct_start=0.06, anneal_strategy="linear")
    recent = []
    for step in range(1, steps + 1):
        pictures, regions, ends = batch(random, hooked)
        parts = losses(network(pictures.contiguous(memory_format=torch.channels_last)), regions, ends)
        optimizer.zero_grad()
        parts.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3)
        optimizer.step()
        schedule.step()
        recent.append(parts.detach().numpy())
        if step % 200 == 0:
            print(f"step {step}: tissue, membrane and ends lose {np.mean(recent[-200:], axis=0).round(3)}", flush=True)
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--steps", type=int, default=8_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hooked", action="store_true", help="see eyefold.anatomy.synthetic.synthetic_scan")
    arguments = parser.parse_args()
    export(train(arguments.steps, arguments.seed, arguments.hooked), arguments.out)
