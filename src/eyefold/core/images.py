"""Decoded images, held once and shared by every view of a cohort."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

ImageKind = Literal["mask", "greyscale", "colour"]


@dataclass(frozen=True)
class Images:
    """Images of one kind and size. Masks are held at one bit a pixel."""

    kind: ImageKind
    height: int
    width: int
    store: np.ndarray  # uint8; masks (n, height, ⌈width/8⌉), greyscale (n, height, width), colour (n, height, width, 3)
    positions: np.ndarray  # the images of `store` that this view shows
    um_per_pixel: float | None = None
    scan_pixels_per_pixel: float | None = None  # the scale of masks from scans that had no physical one

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray) -> "Images":
        return replace(self, positions=self.positions[rows])

    def pixels(self, rows: np.ndarray | slice) -> np.ndarray:
        """uint8 (rows, height, width[, 3]); a mask is 1 in the cup and 0 elsewhere."""
        stored = self.store[self.positions[rows]]
        return np.unpackbits(stored, axis=-1, count=self.width) if self.kind == "mask" else stored

    def sums(self) -> np.ndarray:
        """The sum of each image's pixels: for a mask, its area."""
        count = np.bitwise_count if self.kind == "mask" else np.asarray
        return np.array([count(self.store[position]).sum() for position in self.positions], np.float64)

    def touches_edge(self) -> np.ndarray:
        """Whether each mask's cup reaches the left, right or bottom edge. The chord may lie on the top one."""
        left = self.store[self.positions, :, 0] & 0x80
        right = self.store[self.positions, :, -1] & (0x80 >> (self.width - 1) % 8)
        return left.any(axis=1) | right.any(axis=1) | self.store[self.positions, -1].any(axis=1)
