"""Run a stack of ordinary torch layers on distinct patches for as long as that is possible and pays."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from eyefold.patches.layers import PatchMap, convolve, normalise, rectify, rectify_and_pool

# Past this share of distinct rows, a dense convolution is faster than the sum of terms.
DENSE_SHARE = 0.7


def run_on_patches(layers: Sequence[nn.Module], masks: Tensor, values: Tensor) -> Tensor:
    """What `layers` give for the image that is `values[0]` where `masks` is 0 and `values[1]` where it is 1.

    `masks` is (batch, height, width) on the CPU and `values` is (2, channels). The layers keep their
    own parameters and statistics, so the dense network can take over at any time.
    """
    ids = masks.to(torch.int32).contiguous().numpy()
    foreground = np.count_nonzero(masks.numpy())
    features = PatchMap(values, ids, np.array([ids.size - foreground, foreground], np.int32))
    done = 0
    while done < len(layers):
        layer, following = layers[done], layers[done + 1] if done + 1 < len(layers) else None
        if (
            type(layer) is nn.Conv2d
            and _plain_convolution(layer)
            and len(features.counts) <= DENSE_SHARE * features.ids.size
        ):
            features = convolve(features, layer)
        elif type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats and layer.momentum:
            features = normalise(features, layer)
        elif type(layer) is nn.ReLU and (pooling := _plain_pooling(following)):
            features = rectify_and_pool(features, *pooling)
            done += 1
        elif type(layer) is nn.ReLU:
            features = rectify(features)
        else:
            break
        done += 1
    dense = features.dense()
    for layer in layers[done:]:
        dense = layer(dense)
    return dense


def _plain_convolution(layer: nn.Conv2d) -> bool:
    square = all(
        isinstance(pair, tuple) and pair[0] == pair[1] for pair in (layer.kernel_size, layer.stride, layer.padding)
    )
    return square and layer.groups == 1 and layer.dilation == (1, 1) and layer.padding_mode == "zeros"


def _plain_pooling(layer: nn.Module | None) -> tuple[int, int] | None:
    """The kernel and stride of a max-pool that the table kernels can do."""
    if type(layer) is not nn.MaxPool2d or layer.padding != 0 or layer.dilation != 1 or layer.ceil_mode:
        return None
    kernel, stride = layer.kernel_size, layer.stride
    return (kernel, stride) if isinstance(kernel, int) and isinstance(stride, int) and kernel**2 < 128 else None
