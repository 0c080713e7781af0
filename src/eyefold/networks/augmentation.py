"""The paper's augmentations. The only module that knows albumentations, which is no longer maintained."""

import os

import numpy as np

from eyefold.networks.settings import AugmentSettings

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it calls the network

import albumentations
import cv2


class Augmentation:
    def __init__(self, settings: AugmentSettings, *, is_mask: bool) -> None:
        def both_ways(limit: float) -> tuple[float, float]:
            return -limit, limit

        moves = (
            settings.rotation_degrees or settings.translation_x or settings.translation_y or settings.shear_x_degrees
        )
        scales = {"x": settings.scale_x, "y": settings.scale_y}
        affine = albumentations.Affine(
            rotate=both_ways(settings.rotation_degrees),
            translate_percent={"x": both_ways(settings.translation_x), "y": both_ways(settings.translation_y)},
            scale={axis: (1 - limit, 1 + limit) for axis, limit in scales.items()},
            shear={"x": both_ways(settings.shear_x_degrees), "y": (0, 0)},
            interpolation=cv2.INTER_NEAREST if is_mask else cv2.INTER_LINEAR,  # a mask must stay two-valued
            p=1.0 if moves or any(scales.values()) else 0.0,
        )
        self.transform = albumentations.Compose([albumentations.HorizontalFlip(p=0.5 * settings.reflect_x), affine])

    def __call__(self, images: np.ndarray, seed: int) -> np.ndarray:
        """Give each image of a batch its own random change; `seed` alone decides them."""
        self.transform.set_random_seed(seed)
        return np.stack([self.transform(image=np.ascontiguousarray(image))["image"] for image in images])
