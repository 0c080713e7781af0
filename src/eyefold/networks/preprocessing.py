"""From pixels as read to a network's input. A module, so that it is exported with the model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from eyefold.core.images import ImageKind
from eyefold.networks.cupnet import depth_profiles


class Preprocessing(nn.Module):
    mean: Tensor
    sd: Tensor

    def __init__(self, kind: ImageKind, size: int, mean: Sequence[float], sd: Sequence[float]) -> None:
        super().__init__()
        self.kind, self.size = kind, size
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("sd", torch.tensor(sd).view(1, -1, 1, 1), persistent=False)

    def resize(self, pixels: Tensor) -> Tensor:
        """(scans, height, width[, 3]) to (scans, size, size[, 3]): masks as they are, scans as floats."""
        if self.kind == "mask":
            # An integer gather keeps two values, and unlike "nearest" it is the same in every library.
            steps = torch.arange(self.size, device=pixels.device)
            rows = pixels.index_select(1, steps * pixels.shape[1] // self.size)
            return rows.gather(2, (steps * pixels.shape[2] // self.size).expand(rows.shape[0], self.size, self.size))
        planes = pixels[:, None] if self.kind == "greyscale" else pixels.permute(0, 3, 1, 2)
        # Twice the size and then averaged: smooth like antialiasing, from operations that ONNX has too.
        planes = functional.interpolate(planes.float(), (2 * self.size, 2 * self.size), mode="bilinear")
        planes = functional.avg_pool2d(planes, 2)
        return planes[:, 0] if self.kind == "greyscale" else planes.permute(0, 2, 3, 1)

    def forward(self, resized: Tensor) -> Tensor:
        """Resized pixels to standardised (scans, channels, size, size)."""
        planes = resized.permute(0, 3, 1, 2) if self.kind == "colour" else resized[:, None]
        return (planes.to(self.mean.dtype) / (1 if self.kind == "mask" else 255) - self.mean) / self.sd


class Profiles(Preprocessing):
    def resize(self, pixels: Tensor) -> Tensor:
        return depth_profiles(pixels, self.size)
