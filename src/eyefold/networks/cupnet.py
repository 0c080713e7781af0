"""A small network on a cup's depth profile: how deep the mask is in each column, at the canvas's own scale."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, KERNEL, LAYERS = 32, 5, 4
SAMPLES = 6  # columns averaged into each point of a profile


def depth_profiles(masks: Tensor, size: int) -> Tensor:
    """(scans, height, width) of 0 and 1 to (scans, 1, size), as shares of the height."""
    columns = torch.arange(size * SAMPLES, device=masks.device) * masks.shape[2] // (size * SAMPLES)
    depths = masks.sum(dim=1, dtype=torch.float32).index_select(1, columns) / masks.shape[1]
    return depths.view(-1, 1, size, SAMPLES).mean(dim=3)


class Cupnet(nn.Module):
    """Takes (scans, 1, 1, size). Its head is linear, so the mean of an eye's logits pools its scans' features."""

    def __init__(self, in_channels: int, classes: int, size: int = 64, dropout: float = 0.3) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for layer in range(LAYERS):
            shape = {"kernel_size": (1, KERNEL), "stride": (1, 2 if layer else 1), "padding": (0, KERNEL // 2)}
            self.features.append(nn.Conv2d(WIDTH if layer else 5, WIDTH, bias=False, **shape))  # type: ignore[arg-type]
            self.features.extend([nn.BatchNorm2d(WIDTH), nn.ReLU()])
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(dropout), nn.Linear(WIDTH, classes))

    @staticmethod
    def shape_of(depth: Tensor) -> Tensor:
        """Five channels: depth, depth as a share of the deepest, slope, bend, and distance from the middle."""
        size, padded = depth.shape[3], functional.pad(depth, (1, 1))
        slope = (padded[..., 2:] - padded[..., :-2]) * size / 8
        bend = (padded[..., 2:] + padded[..., :-2] - 2 * depth) * size**2 / 256
        away = torch.linspace(-1, 1, size, device=depth.device, dtype=depth.dtype).abs().expand_as(depth)
        relative = depth / (depth.amax(dim=3, keepdim=True) + 0.05)
        return torch.cat([3 * depth - 1, relative, functional.softsign(slope), functional.softsign(bend), away], dim=1)

    def forward_features(self, profiles: Tensor) -> Tensor:
        if self.training:
            return self.features(self.shape_of(profiles))
        mirrored = self.features(self.shape_of(profiles.flip(3))).flip(3)
        return (mirrored + self.features(self.shape_of(profiles))) / 2

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features)

    def forward(self, profiles: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(profiles))
