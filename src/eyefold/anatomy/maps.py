"""Run the two small networks that map a B-scan's tissue, Bruch's membrane and the membrane's two ends.

scripts/train_line_finder.py trained them, on synthetic scans only. OpenCV runs them, so torch is not needed.
"""

import threading
from dataclasses import dataclass
from importlib.resources import files

import cv2
import numpy as np

INPUT_SHAPE = (160, 256)
MAP_SHAPE = (80, 128)
_own = threading.local()  # an OpenCV network serves one thread at a time


@dataclass(frozen=True)
class Maps:
    """Each is (80, 128) over the whole picture."""

    tissue: np.ndarray  # log-odds of lying below the ILM
    membrane: np.ndarray  # log-odds of lying on Bruch's membrane
    ends: np.ndarray  # (2, 80, 128): where the left and the right end lie; what is short of 1 is "nowhere"


def network_input(pixels: np.ndarray) -> np.ndarray:
    """The picture at the network's size, with the background at 0 and the brightest tissue at 1."""
    small = cv2.resize(pixels, INPUT_SHAPE[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
    ordered = np.sort(small[::2, ::2], axis=None)
    low, high = ordered[len(ordered) // 5], ordered[len(ordered) * 98 // 100]
    return np.clip((small - low) / max(high - low, 1e-6), -0.5, 1.5)


def stored_networks() -> list[bytes]:
    return [files("eyefold.anatomy").joinpath(f"{name}.onnx").read_bytes() for name in ("hooked", "bordered")]


def two_looks(pixels: np.ndarray) -> tuple[Maps, Maps]:
    """One network's maps of the picture and, turned back, the other's of its mirror image.

    They learnt to expect different shapes at the disc's margin, so where they differ the picture is unclear.
    """
    if not hasattr(_own, "networks"):
        _own.networks = [cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8)) for stored in stored_networks()]
    small = network_input(pixels)
    for network, picture in zip(_own.networks, (small, np.ascontiguousarray(small[:, ::-1])), strict=True):
        network.setInput(picture[None, None])
    straight, mirrored = (network.forward()[0] for network in _own.networks)
    return _as_maps(straight), _as_maps(mirrored[[0, 1, 3, 2], :, ::-1])


def _as_maps(logits: np.ndarray) -> Maps:
    # A softmax over all places and one more outcome, "nowhere", whose logit is 0.
    highest = np.maximum(logits[2:].max(axis=(1, 2), keepdims=True), 0)
    odds = np.exp(np.maximum(logits[2:] - highest, -50))
    return Maps(logits[0].copy(), logits[1].copy(), odds / (odds.sum(axis=(1, 2), keepdims=True) + np.exp(-highest)))
