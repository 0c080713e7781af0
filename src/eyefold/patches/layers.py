"""Convolution, batch norm and pooling on a table of distinct channel vectors, with their gradients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyefold.patches import kernels
from eyefold.patches.plan import Windows, distinct_pairs, distinct_windows, transpose_bags

ON_AMD = "AMD" in str(getattr(torch.cpu, "get_capabilities", str)())  # older torch cannot say
# There oneDNN multiplies the tables. It compiles a kernel for each shape that it meets, so they come in few sizes.
ROW_BLOCK = 64 if ON_AMD else 1


@dataclass(frozen=True)
class PatchMap:
    """A feature map held as its distinct channel vectors and, for each position, which one is there."""

    table: Tensor  # (rows, channels); rows past len(counts) are zero
    ids: np.ndarray  # (batch, height, width)
    counts: np.ndarray  # how many positions hold each row

    @classmethod
    def of(cls, planes: Tensor) -> "PatchMap":
        """With a row for every position."""
        table = planes.permute(0, 2, 3, 1).flatten(0, 2)
        ids = np.arange(len(table), dtype=np.int32).reshape(len(planes), *planes.shape[2:])
        return cls(table, ids, np.ones(len(table), np.int32))

    def dense(self) -> Tensor:
        """The ordinary (batch, channels, height, width) tensor."""
        rows = self.table
        if not len(rows) == len(self.counts) == self.ids.size:  # rows are numbered in order of appearance
            rows = rows.index_select(0, torch.from_numpy(self.ids).flatten().long())
        return rows.unflatten(0, self.ids.shape).permute(0, 3, 1, 2)


def _with_spare_rows(rows: int) -> int:
    """A table size that leaves at least one zero row, which stands for padding."""
    return (rows // ROW_BLOCK + 1) * ROW_BLOCK


def _with_zero_row(features: PatchMap) -> Tensor:
    rows, table = len(features.counts), features.table
    return functional.pad(table, (0, 0, 0, _with_spare_rows(rows) - rows)) if len(table) == rows else table


def convolve(features: PatchMap, layer: nn.Conv2d) -> PatchMap:
    rows, table = len(features.counts), _with_zero_row(features)
    windows = distinct_windows(features.ids, layer.kernel_size[0], layer.stride[0], int(layer.padding[0]), rows)
    taps = windows.inputs.shape[1]
    if (count := len(windows.counts)) <= rows:  # as after a stride: gathering the windows first is then less work
        inputs = np.pad(windows.inputs, ((0, -count % ROW_BLOCK), (0, 0)), constant_values=rows)
        gathered = _SumRows.apply(table, inputs.reshape(-1, 1)).view(len(inputs), -1)
        summed = _product(gathered, layer.weight.permute(0, 2, 3, 1).flatten(1))[:count]
    else:  # every (row, tap) term in one product
        terms = _product(table, layer.weight.permute(2, 3, 0, 1).flatten(0, 2)).view(-1, layer.out_channels)
        summed = _SumRows.apply(terms, windows.inputs * taps + np.arange(taps, dtype=np.int32))
    return PatchMap(summed if layer.bias is None else summed + layer.bias, windows.ids, windows.counts)


def _product(rows: Tensor, weights: Tensor) -> Tensor:
    """`rows @ weights.T`. As a 1×1 convolution it goes to oneDNN, which is twice as fast as BLAS on AMD processors."""
    if not ON_AMD:
        return rows @ weights.T
    planes = functional.conv2d(rows[None, :, None].permute(0, 3, 1, 2), weights[:, :, None, None])
    return planes.permute(0, 2, 3, 1).reshape(len(rows), -1)


def normalise(features: PatchMap, layer: nn.BatchNorm2d) -> PatchMap:
    assert layer.running_mean is not None and layer.running_var is not None and layer.momentum is not None
    table = features.table[: len(features.counts)] if len(features.table) > len(features.counts) else features.table
    if not layer.training:
        scale = layer.weight * torch.rsqrt(layer.running_var + layer.eps)
        return replace(features, table=torch.addcmul(layer.bias - layer.running_mean * scale, table, scale))
    mean, variance = kernels.weighted_moments(table.detach().numpy(), features.counts)
    unbiased = variance * features.ids.size / (features.ids.size - 1)
    layer.running_mean.lerp_(torch.from_numpy(mean).to(table.dtype), layer.momentum)
    layer.running_var.lerp_(torch.from_numpy(unbiased).to(table.dtype), layer.momentum)
    if layer.num_batches_tracked is not None:
        layer.num_batches_tracked += 1
    normalised = _Normalise.apply(
        table, layer.weight, layer.bias, features.counts, mean, (variance + layer.eps) ** -0.5
    )
    return replace(features, table=normalised)


def rectify(features: PatchMap) -> PatchMap:
    return replace(features, table=features.table.relu())


def rectify_and_pool(features: PatchMap, kernel: int, stride: int, padding: int) -> PatchMap:
    """After ReLU nothing is below zero, so zero serves as padding."""
    windows = distinct_windows(features.ids, kernel, stride, padding, len(features.counts))
    table = _with_zero_row(features) if padding else features.table
    return PatchMap(_RectifiedMax.apply(table, windows), windows.ids, windows.counts)


def add(first: PatchMap, second: PatchMap) -> PatchMap:
    """A residual sum has a row for each distinct pair of ids."""
    pairs = distinct_pairs(first.ids, second.ids)
    parts = (_SumRows.apply(each.table, pairs.inputs[:, [side]]) for side, each in enumerate((first, second)))
    return PatchMap(next(parts) + next(parts), pairs.ids, pairs.counts)


class _SumRows(torch.autograd.Function):
    """Row `i` of the result is the sum of the rows `bags[i]`. Its gradient is the same sum, transposed."""

    @staticmethod
    def forward(ctx: Any, terms: Tensor, bags: np.ndarray) -> Tensor:
        ctx.bags, ctx.terms = bags, len(terms)
        return functional.embedding_bag(torch.from_numpy(bags), terms.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        holders, offsets = map(torch.from_numpy, transpose_bags(ctx.bags, ctx.terms))
        return functional.embedding_bag(holders, gradient.contiguous(), offsets, mode="sum"), None


class _Normalise(torch.autograd.Function):
    """Batch norm by the table's own moments, weighted by occurrences."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, weight: Tensor, bias: Tensor, counts: np.ndarray, mean: np.ndarray, per_sd: np.ndarray
    ) -> Tensor:
        scale = weight.detach().numpy() * per_sd
        ctx.save_for_backward(table)
        ctx.constants = counts, mean, per_sd, scale
        return torch.addcmul(table.new_tensor(bias.detach().numpy() - mean * scale), table, table.new_tensor(scale))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        table, incoming = ctx.saved_tensors[0].detach().numpy(), gradient.contiguous().numpy()
        counts, mean, per_sd, scale = ctx.constants
        plain, centred = kernels.gradient_sums(incoming, table, mean)
        slope = scale * per_sd**2 * centred / counts.sum()
        shift = scale * plain / counts.sum() - slope * mean
        out = kernels.norm_gradient(incoming, table, counts, *(v.astype(table.dtype) for v in (scale, slope, shift)))
        return (
            torch.from_numpy(out),
            gradient.new_tensor(centred * per_sd),
            gradient.new_tensor(plain),
            None,
            None,
            None,
        )


class _RectifiedMax(torch.autograd.Function):
    """ReLU and max-pool in one pass."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, windows: Windows) -> Tensor:
        rows = len(windows.inputs)
        out = table.new_empty(_with_spare_rows(rows), table.shape[1])
        out[rows:] = 0
        ctx.inputs, ctx.rows, ctx.winners = windows.inputs, len(table), np.empty((rows, table.shape[1]), np.int8)
        kernels.rectified_max(table.detach().numpy(), windows.inputs, out.numpy(), ctx.winners)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = kernels.rectified_max_gradient(gradient.contiguous().numpy(), ctx.inputs, ctx.winners, ctx.rows)
        return torch.from_numpy(out), None
