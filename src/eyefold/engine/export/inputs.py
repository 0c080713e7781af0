"""A bundle's inputs, and generated eyes to check it with."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.images import Images
from eyefold.estimators.encoding import Encoder
from eyefold.readers.cohorts import ModelInput
from eyefold.readers.stacks import Canvas


def image_input(canvas: Canvas) -> tuple[str, tuple[int, ...]]:
    """The input's name, and the shape of one image."""
    return "masks" if canvas.kind == "mask" else "images", (canvas.height, canvas.width, 3)[
        : 2 + (canvas.kind == "colour")
    ]


def generated_eyes(
    encoder: Encoder | None, expects: ModelInput, cup: str | None
) -> tuple[Cohort, dict[str, np.ndarray]]:
    """The same made-up eyes as a cohort and as a bundle's inputs."""
    random, canvas = np.random.default_rng(0), expects.canvas
    eye_index = np.array([0, 1, 1, 2, 2, 2]) if canvas else np.arange(300)
    eyes, inputs, images = eye_index.max() + 1, {}, None
    if encoder:
        # The first third are complete and near the average, since a model may decline to answer for odd ones.
        oddness = np.where(np.arange(eyes) < eyes // 3, 0.4, 1)
        for name, is_number in expects.features.items():
            values = (
                np.interp(random.uniform(-oddness, oddness), (-1, 1), encoder.ranges.get(name, (0, 1)))
                if is_number
                else random.choice([*encoder.levels.get(name, ()), ""], eyes)
            )
            inputs[name] = (
                np.where(random.random(eyes) < oddness - 0.9, np.nan, values) if is_number else values.astype(object)
            )
    columns = pd.DataFrame({name: values[eye_index] for name, values in inputs.items()}, index=range(len(eye_index)))
    columns = columns.replace("", np.nan)
    if canvas:
        name, shape = image_input(canvas)
        down, across = np.linspace(0, 1, canvas.height)[:, None], np.linspace(-1, 1, canvas.width)
        inside = np.array(
            [
                (down > 0.08) & (down < random.uniform(0.3, 0.8) * (1 - (across / random.uniform(0.5, 0.9)) ** 2))
                for _ in eye_index
            ]
        )
        if canvas.kind == "mask":
            store, inputs[name] = np.packbits(inside, axis=-1), (inside ^ (cup == "black")).astype(np.uint8) * 255
        else:
            speckle = random.integers(0, 100, (len(eye_index), *shape))
            store = inputs[name] = (speckle + 150 * inside.reshape(*inside.shape, *[1] * (len(shape) - 2))).astype(
                np.uint8
            )
        images, inputs["eye_index"] = (
            Images(canvas.kind, canvas.height, canvas.width, store, np.arange(len(store))),
            eye_index,
        )
    rows = pd.DataFrame({"patient": eye_index.astype(str), **dict.fromkeys(("item", "eye", "visit", "label"), "")})
    return Cohort(rows, columns, expects.classes, tuple(expects.features), images), inputs
