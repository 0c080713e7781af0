import copy
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from support import masks
from torch import nn

from eyefold.networks.image_network import ImageNetwork, choose_architecture
from eyefold.patches.plan import distinct_windows
from eyefold.patches.sequence import run_on_patches


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 3), st.integers(0, 2), st.integers(2, 400))
def test_windows_are_numbered_exactly(seed, kernel, stride, padding, values):
    random = np.random.default_rng(seed)
    ids = (random.integers(values, size=(2, 9, 11)) * (random.random((2, 9, 11)) < 0.3)).astype(np.int32)
    found = distinct_windows(ids, kernel, stride, padding, values)
    padded = np.pad(ids, ((0, 0), (padding, padding), (padding, padding)), constant_values=values)
    windows = sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride].reshape(-1, kernel**2)
    assert np.array_equal(found.inputs[found.ids.ravel()], windows)
    assert len(found.inputs) == len(np.unique(windows, axis=0))
    assert np.array_equal(found.counts, np.bincount(found.ids.ravel()))


def test_more_windows_than_the_first_table_holds():
    ids = np.arange(2 * 150 * 150, dtype=np.int32).reshape(2, 150, 150)
    assert len(distinct_windows(ids, 3, 1, 1, ids.size).counts) == ids.size


def inputs(kind):
    cups = masks(4, (64, 64))
    cups[0] = False
    return torch.from_numpy(
        {"cups": cups, "blank": cups & False, "noise": np.random.default_rng(0).random(cups.shape) < 0.5}[kind]
    ).byte()


@pytest.mark.parametrize(
    ("name", "kind"),
    [*product(["cnn5", "resnet18"], ["cups", "blank", "noise"]), ("resnet14t", "cups"), ("seresnet18", "cups")],
)
def test_loss_gradients_and_statistics_equal_the_dense_network_in_float64(name, kind):
    torch.manual_seed(0)
    fast = ImageNetwork(choose_architecture(name, "mask", 2, 64, 0, None, {})).double()
    batch, labels = inputs(kind), torch.tensor([0, 1, 1, 0])
    for layer in (each for each in fast.modules() if isinstance(each, nn.BatchNorm2d)):
        nn.init.normal_(layer.weight)  # a negative scale changes which row wins a pooling
        nn.init.normal_(layer.bias)
    dense = copy.deepcopy(fast)
    dense.fast_path = False
    assert fast.uses_patches
    for training in (True, True, False):
        losses = [nn.functional.cross_entropy(each.train(training)(batch), labels) for each in (fast, dense)]
        sum(losses).backward()
        torch.testing.assert_close(*losses, rtol=1e-10, atol=1e-10)
        for one, other in zip(fast.parameters(), dense.parameters(), strict=True):
            torch.testing.assert_close(one.grad, other.grad, rtol=1e-8, atol=1e-9)
        torch.testing.assert_close(fast.state_dict(), dense.state_dict(), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("on_amd", [False, True])
def test_strides_biases_and_unknown_layers(on_amd, monkeypatch):
    monkeypatch.setattr("eyefold.patches.layers.ON_AMD", on_amd)
    monkeypatch.setattr("eyefold.patches.layers.ROW_BLOCK", 64 if on_amd else 1)
    monkeypatch.setattr("eyefold.patches.sequence.ON_AMD", on_amd)
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 4, 7, 2, 3),
        nn.ReLU(),
        nn.Conv2d(4, 4, 3),
        nn.ReLU(),
        nn.MaxPool2d(3, 2),
        nn.Tanh(),
        nn.Conv2d(4, 4, 3, 2, 1),
        nn.SiLU(inplace=True),
        nn.Conv2d(4, 4, 3, 1, 1),
        nn.Conv2d(4, 2, 1),
    ]
    network, batch, values = nn.Sequential(*layers).double(), inputs("cups"), torch.randn(2, 3, dtype=torch.float64)
    outputs = run_on_patches(layers, batch, values), network(values[batch.long()].permute(0, 3, 1, 2))
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), list(network.parameters())) for each in outputs)
    )


def test_vgg_takes_the_fast_path_and_only_masks_do():
    network = ImageNetwork(choose_architecture("vgg11", "mask", 2, 224, 0, None, {})).eval()
    batch, first = torch.from_numpy(masks(2, (224, 224))).byte(), network.backbone.features[0].weight
    assert network.uses_patches
    fast = network(batch)
    network.fast_path = False
    torch.testing.assert_close(fast, dense := network(batch))
    ours, theirs = (torch.autograd.grad(each[:, 0].sum(), first)[0] for each in (fast, dense))
    assert (ours - theirs).norm() < 0.01 * theirs.norm()
    assert not ImageNetwork(choose_architecture("cnn5", "greyscale", 2, 64, 0, None, {})).uses_patches
