"""Stretch, shift and reflect depth profiles, as the same changes to their masks would."""

from dataclasses import dataclass

import numpy as np

from eyefold.networks.settings import AugmentSettings


@dataclass(frozen=True)
class ProfileAugmentation:
    settings: AugmentSettings

    def __call__(self, profiles: np.ndarray, seed: int) -> np.ndarray:
        """(scans, 1, size); `seed` alone decides each one's change."""
        settings, size = self.settings, profiles.shape[2]
        depth, width, shift, side = np.random.default_rng(seed).uniform(-1, 1, (4, len(profiles), 1, 1))
        across = (np.arange(size) - (size - 1) / 2) * np.where(settings.reflect_x & (side < 0), -1, 1)
        source = across * (1 + settings.scale_x * width) + size * settings.translation_x * shift + (size + 1) / 2
        source, padded = source.clip(0, size + 1), np.pad(profiles, ((0, 0), (0, 0), (1, 2)))
        left, right = (np.take_along_axis(padded, source.astype(int) + step, axis=2) for step in (0, 1))
        return ((left + (right - left) * (source % 1)) * (1 + settings.scale_y * depth)).astype(np.float32)
