"""Run a stack of ordinary torch layers on distinct patches for as long as that is possible and pays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from eyefold.patches.layers import ON_AMD, PatchMap, add, convolve, normalise, rectify, rectify_and_pool

# Past this share of distinct rows, a dense convolution is faster than the sum of terms.
DENSE_SHARE = 0.7
SMALL_MAP = 8


@dataclass(frozen=True)
class Residual:
    """The sum of what two stacks make of the same input."""

    branch: Sequence[nn.Module]
    shortcut: Sequence[nn.Module]


Layer = nn.Module | Residual


def run_on_patches(layers: Sequence[Layer], masks: Tensor, values: Tensor) -> Tensor:
    """What `layers` give for the image that is `values[0]` where `masks` is 0 and `values[1]` where it is 1.

    `masks` is (batch, height, width) on the CPU and `values` is (2, channels). The layers keep their
    own parameters and statistics, so the dense network can take over at any time.
    """
    ids = masks.to(torch.int32).contiguous().numpy()
    foreground = np.count_nonzero(masks.numpy())
    return _dense(_run(layers, PatchMap(values, ids, np.array([ids.size - foreground, foreground], np.int32))))


def _dense(features: PatchMap | Tensor) -> Tensor:
    return features.dense() if isinstance(features, PatchMap) else features


def _run(layers: Sequence[Layer], features: PatchMap | Tensor) -> PatchMap | Tensor:
    waiting = [layer for layer in reversed(layers) if type(layer) is not nn.Identity]
    while waiting:
        layer = waiting.pop()
        if isinstance(layer, Residual):
            branch, shortcut = _run(layer.branch, features), _run(layer.shortcut, features)
            both = isinstance(branch, PatchMap) and isinstance(shortcut, PatchMap)
            features = add(branch, shortcut) if both else _dense(branch) + _dense(shortcut)  # type: ignore[arg-type]
        elif isinstance(features, Tensor) and type(layer) is nn.Conv2d and _slow_backwards(layer, features):
            features = convolve(PatchMap.of(features), layer).dense()
        elif isinstance(features, Tensor):
            features = layer(features)
        elif type(layer) is nn.Conv2d and _plain_convolution(layer) and _repeats(features):
            features = convolve(features, layer)
        elif type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats and layer.momentum:
            features = normalise(features, layer)
        elif type(layer) is nn.ReLU and waiting and (pooling := _plain_pooling(waiting[-1])):
            features = rectify_and_pool(features, *pooling)
            waiting.pop()
        elif type(layer) is nn.ReLU:
            features = rectify(features)
        else:
            features = layer(features.dense())
    return features


def _repeats(features: PatchMap) -> bool:
    return len(features.counts) <= DENSE_SHARE * features.ids.size


def _slow_backwards(layer: nn.Conv2d, planes: Tensor) -> bool:
    """With a stride or on a small map, oneDNN's gradients take longer than one product of the gathered windows."""
    awkward = layer.kernel_size != (1, 1) and (layer.stride != (1, 1) or planes.shape[3] <= SMALL_MAP)
    return awkward and planes.requires_grad and _plain_convolution(layer) and not ON_AMD


def _plain_convolution(layer: nn.Conv2d) -> bool:
    square = all(
        isinstance(pair, tuple) and pair[0] == pair[1] for pair in (layer.kernel_size, layer.stride, layer.padding)
    )
    return square and layer.groups == 1 and layer.dilation == (1, 1) and layer.padding_mode == "zeros"


def _plain_pooling(layer: Layer) -> tuple[int, int, int] | None:
    """The kernel, stride and padding of a max-pool that the table kernels can do."""
    if type(layer) is not nn.MaxPool2d or layer.dilation != 1 or layer.ceil_mode:
        return None
    kernel, stride, padding = layer.kernel_size, layer.stride, layer.padding
    square = isinstance(kernel, int) and isinstance(stride, int) and isinstance(padding, int)
    return (kernel, stride, padding) if square and kernel**2 < 128 else None  # type: ignore[operator, return-value]
