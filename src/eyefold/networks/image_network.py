"""A backbone with its preprocessing, built from a description that a run can store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.images import ImageKind, Images
from eyefold.core.plugins import import_target
from eyefold.networks.cnn5 import Cnn5
from eyefold.networks.cupnet import Cupnet
from eyefold.networks.preprocessing import Preprocessing, Profiles
from eyefold.networks.settings import NamedNetwork
from eyefold.networks.stacks import feature_stack, head
from eyefold.patches.sequence import run_on_patches

SCORING_BATCH = 24
OWN_NETWORKS = {"cnn5": Cnn5, "cupnet": Cupnet}


@dataclass(frozen=True)
class Architecture(NamedNetwork):
    name: str
    kind: ImageKind
    classes: int
    size: int
    dropout: float
    mean: tuple[float, ...]
    sd: tuple[float, ...]
    target: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


def choose_architecture(
    name: str, kind: ImageKind, classes: int, size: int, dropout: float, target: str | None, options: dict[str, Any]
) -> Architecture:
    """Settle the input that the network wants, so that a stored run does not depend on timm's later choices."""
    channels = 3 if kind == "colour" else 1
    plain = Architecture(name, kind, classes, size, dropout, (0.0,) * channels, (1.0,) * channels, target, options)
    if plain.on_profiles and kind != "mask":
        raise EyefoldError(
            f"cupnet reads binary masks, and these are {kind} images.\n"
            "Make masks with `eyefold segment`, or use model=cnn5."
        )
    if not plain.from_timm:
        return plain
    timm = _timm(name)
    try:
        weights = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(name.partition(".")[0] + ".*")
        raise EyefoldError(f"timm has no weights named {name} (model.name).\n{suggestion(name, tagged)}") from None
    size = weights.input_size[-1] if weights.fixed_input_size else size
    return replace(plain, size=size, mean=tuple(weights.mean), sd=tuple(weights.std))


def _timm(name: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import timm

    # Only registered names: timm reads others as places to fetch a configuration from.
    if ":" in name or not timm.is_model(name):
        raise EyefoldError(
            f"model.name={name} is neither ours nor timm's.\n{suggestion(name, [*OWN_NETWORKS, *timm.list_models()])}"
        )
    return timm


def build_backbone(architecture: Architecture, pretrained: bool) -> nn.Module:
    name, channels, classes = architecture.name, len(architecture.mean), architecture.classes
    if architecture.target:
        return import_target(architecture.target, "model.target")(
            in_channels=channels, classes=classes, **architecture.options
        )
    if name in OWN_NETWORKS:
        return OWN_NETWORKS[name](channels, classes, architecture.size, architecture.dropout)
    timm = _timm(name)
    try:
        bare = name if pretrained else name.partition(".")[0]
        return timm.create_model(bare, pretrained=pretrained, num_classes=classes, drop_rate=architecture.dropout)
    except Exception as error:  # the hub's client raises errors of several libraries
        if not pretrained:
            raise
        raise EyefoldError(
            f"The pretrained weights of {name} could not be loaded ({str(error).strip().splitlines()[0][:200]}).\n"
            "Connect to the internet once so that they download, or start from random weights with "
            "model.pretrained=false."
        ) from error


class ImageNetwork(nn.Module):
    """Resized pixels to logits. Binary masks on a CPU take the fast path where the backbone allows it."""

    def __init__(self, architecture: Architecture, *, pretrained: bool = False, fast_path: bool = True) -> None:
        super().__init__()
        self.architecture, self.fast_path = architecture, fast_path
        kind = Profiles if architecture.on_profiles else Preprocessing
        self.preprocessing = kind(architecture.kind, architecture.size, architecture.mean, architecture.sd)
        self.backbone: Any = build_backbone(architecture, pretrained)
        self.stack = feature_stack(self.backbone) or []
        # Inputs are channels-last, so kernels in another layout would be copied at every step.
        for layer in self.backbone.modules() if self.stack else ():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
                layer.to(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return self.preprocessing.mean.device

    @property
    def uses_patches(self) -> bool:
        in_float32_on_cpu = self.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
        return self.fast_path and bool(self.stack) and self.architecture.kind == "mask" and in_float32_on_cpu

    def features(self, resized: Tensor) -> Tensor:
        if not self.uses_patches:
            return self.backbone.forward_features(self._dense_input(resized))
        values = self.preprocessing(torch.tensor([0, 1]).view(2, 1, 1)).flatten(1)
        return run_on_patches(self.stack, resized, values)

    def forward(self, resized: Tensor) -> Tensor:
        if self.uses_patches:
            return head(self.backbone, self.features(resized))
        return self.backbone(self._dense_input(resized))

    def _dense_input(self, resized: Tensor) -> Tensor:
        planes = self.preprocessing(resized)
        # Channels-last is faster, but a user's own network may count on the ordinary layout.
        return planes.contiguous() if self.architecture.target else planes.to(memory_format=torch.channels_last)

    def resized(self, images: Images, rows: np.ndarray | slice) -> Tensor:
        return self.preprocessing.resize(torch.from_numpy(images.pixels(rows)))

    def batches(self, images: Images) -> Iterator[Tensor]:
        return (self.resized(images, slice(at, at + SCORING_BATCH)) for at in range(0, len(images), SCORING_BATCH))

    @torch.no_grad()
    def score(self, images: Images) -> np.ndarray:
        """(scans, classes) logits, in evaluation mode."""
        training = self.training
        self.eval()
        logits = np.concatenate([self(batch.to(self.device)).float().cpu().numpy() for batch in self.batches(images)])
        self.train(training)
        return logits.astype(np.float64)
