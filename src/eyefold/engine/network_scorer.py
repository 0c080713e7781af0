"""A trained image network. Its weights stay in their file until needed, so an ensemble holds one at a time."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from eyefold.core.cohort import Cohort
from eyefold.core.plugins import require_trust
from eyefold.engine.devices import choose_device, enough_memory
from eyefold.networks.image_network import Architecture, ImageNetwork
from eyefold.runs.files import damaged, link_or_copy
from eyefold.runs.models import ARRAYS, read_arrays, read_fields, write_model


@dataclass(frozen=True)
class NetworkScorer:
    architecture: Architecture
    weights: Path
    accelerator: str = "cpu"
    fast_path: bool = True

    def network(self, *, randomised: bool = False) -> ImageNetwork:
        """In evaluation mode on its device; `randomised` gives fresh weights in place of the trained ones."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = ImageNetwork(self.architecture, fast_path=self.fast_path)
        if not randomised:
            try:
                network.backbone.load_state_dict(
                    {name: torch.from_numpy(array) for name, array in read_arrays(self.weights).items()}
                )
            except RuntimeError as error:
                raise damaged(self.weights) from error
        return network.to(choose_device(self.accelerator)).eval()

    def logits(self, cohort: Cohort) -> np.ndarray:
        assert cohort.images is not None
        with enough_memory():
            return self.network().score(cohort.images)

    def save(self, folder: Path) -> None:
        link_or_copy(self.weights, folder / ARRAYS)
        write_model(folder, "network", {"architecture": asdict(self.architecture), "fast_path": self.fast_path})

    @classmethod
    def load(cls, folder: Path, accelerator: str, trust: bool) -> "NetworkScorer":
        fields = read_fields(folder)
        stored = fields["architecture"]
        architecture = Architecture(**stored | {"mean": tuple(stored["mean"]), "sd": tuple(stored["sd"])})
        if architecture.target:
            require_trust(architecture.target, folder, trust)
        return cls(architecture, folder / ARRAYS, accelerator, fields["fast_path"])
