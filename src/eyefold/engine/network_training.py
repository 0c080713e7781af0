"""The Method that trains image networks, one training set after another, resuming at the last finished epoch."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from eyefold.core.cohort import Cohort
from eyefold.core.errors import DivergedError, EyefoldError
from eyefold.core.images import Images
from eyefold.core.plugins import import_target
from eyefold.core.protocols import Context, TrainingSet
from eyefold.core.splits import derive_seed
from eyefold.engine.devices import choose_device, enough_memory
from eyefold.engine.lightning_runs import quiet_trainer
from eyefold.engine.network_scorer import NetworkScorer
from eyefold.networks.augmentation import Augmentation
from eyefold.networks.image_module import ImageClassifier
from eyefold.networks.image_network import Architecture, ImageNetwork, choose_architecture
from eyefold.networks.profile_augmentation import ProfileAugmentation
from eyefold.networks.settings import AugmentSettings, NetworkSettings
from eyefold.runs.models import ARRAYS, write_arrays
from eyefold.stats.ranks import auc

CHECKPOINT = "last.ckpt"
Curve = list[dict[str, float]]


@dataclass(frozen=True)
class NetworkTraining:
    settings: NetworkSettings
    augment: AugmentSettings
    epochs: int
    batch_size: int
    start: NetworkScorer | None = None  # an earlier run's network, to fine-tune
    folder_name: str = "network"  # methods that share it, and a training set, share the trained network

    @property
    def pretrained(self) -> bool:
        if self.settings.pretrained and not self.settings.from_timm:
            raise EyefoldError(
                f"{self.settings.target or self.settings.name} has no pretrained weights.\nLeave model.pretrained out."
            )
        return self.settings.from_timm and self.settings.pretrained is not False and self.start is None

    def architecture(self, cohort: Cohort) -> Architecture:
        assert cohort.images is not None
        s = self.settings
        return choose_architecture(
            s.name, cohort.images.kind, len(cohort.classes), s.size, s.dropout, s.target, s.options
        )

    def module(self, cohort: Cohort) -> ImageClassifier:
        """An untrained module. Building one is also the check, before a run starts, that its weights can be had."""
        network = ImageNetwork(self.architecture(cohort), pretrained=self.pretrained, fast_path=self.settings.fast_path)
        if self.start:
            network.backbone.load_state_dict(self.start.network().backbone.state_dict())
        kind = import_target(self.settings.module, "model.module") if self.settings.module else ImageClassifier
        if not (isinstance(kind, type) and issubclass(kind, ImageClassifier)):
            raise EyefoldError(
                f"model.module={self.settings.module} is not a subclass of eyefold.ImageClassifier.\nMake it one."
            )
        return kind(network.train(), self.settings)

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[NetworkScorer]:
        architecture, device = self.architecture(cohort), choose_device(context.hardware.accelerator)
        for index, training in enumerate(training_sets):
            folder = context.folder / training.name / self.folder_name

            def progress(epochs_done: float, index: int = index, name: str = training.name) -> None:
                doing = f"{name.replace('_', ' ')}, epoch {min(int(epochs_done) + 1, self.epochs)}/{self.epochs}"
                context.progress((index + epochs_done / self.epochs) / len(training_sets), doing)

            if not (folder / ARRAYS).exists():
                with torch.random.fork_rng(devices=[]), enough_memory():
                    self._train(cohort, training, folder, context, progress)
            (folder / CHECKPOINT).unlink(missing_ok=True)
            yield NetworkScorer(architecture, folder / ARRAYS, device, self.settings.fast_path)

    def _train(
        self, cohort: Cohort, training: TrainingSet, folder: Path, context: Context, progress: Callable[[float], None]
    ) -> None:
        assert cohort.images is not None
        torch.manual_seed(training.seed)
        module, device, devices = (
            self.module(cohort),
            choose_device(context.hardware.accelerator),
            context.hardware.devices,
        )
        if self.batch_size < devices:
            raise EyefoldError(
                f"A batch of {self.batch_size} cannot be shared by {devices} devices.\nRaise data.batch_size."
            )
        augmentation: Callable[[np.ndarray, int], np.ndarray] = (
            ProfileAugmentation(self.augment)
            if self.settings.on_profiles
            else Augmentation(self.augment, is_mask=cohort.images.kind == "mask")
        )
        batches = Batches(
            module,
            cohort.images.take(training.rows),
            cohort.labels[training.rows],
            augmentation,
            self.batch_size,
            training.seed,
        )
        watched = (
            None
            if training.watched is None
            else (cohort.images.take(training.watched), cohort.labels[training.watched])
        )
        epochs = Epochs(folder / CHECKPOINT, training.seed, watched)
        options: dict[str, Any] = {
            "accelerator": device,
            "devices": devices,
            "precision": "bf16-mixed" if context.hardware.precision == "bfloat16" else "32-true",
            "max_epochs": self.epochs,
            "callbacks": [epochs],
        }
        if devices > 1:
            # Spawned, because Lightning's default would replay the whole command line in each child.
            options |= {"strategy": "ddp_spawn", "use_distributed_sampler": False}
        else:
            epochs.on_progress, epochs.on_curve = progress, lambda curve: context.log(training.name, curve)
        if device != "cpu":
            options["deterministic"] = "warn"
        resumed = folder / CHECKPOINT if _read_checkpoint(folder / CHECKPOINT) else None
        with quiet_trainer(**options) as trainer:
            trainer.fit(module, batches, ckpt_path=resumed, weights_only=True)
        last = _read_checkpoint(folder / CHECKPOINT)
        assert last is not None
        context.log(training.name, last["callbacks"][epochs.state_key]["curve"])
        module.load_state_dict(last["state_dict"])
        write_arrays(
            folder / ARRAYS,
            {name: tensor.cpu().numpy() for name, tensor in module.network.backbone.state_dict().items()},
        )


def _read_checkpoint(path: Path) -> dict[str, Any] | None:
    """None if it is absent or damaged: starting the fold again gives the same result.

    Mapping spares reading the optimiser's state; Windows cannot delete a file while it is mapped.
    """
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True, mmap=os.name != "nt"))
    except (OSError, RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
        return None


class Batches:
    """The current epoch's batches. They follow from (seed, epoch) alone, so a resumed run sees the same ones."""

    # Not a dataclass: Lightning would take one apart when it spawns processes.
    def __init__(
        self,
        module: ImageClassifier,
        images: Images,
        labels: np.ndarray,
        augmentation: Callable[[np.ndarray, int], np.ndarray],
        batch_size: int,
        seed: int,
    ) -> None:
        self.module, self.images, self.labels = module, images, labels
        self.augmentation, self.batch_size, self.seed = augmentation, batch_size, seed
        # Profiles are small enough to keep, and cost more to make than to train on.
        self.profiles = torch.cat(list(module.network.batches(images))) if module.settings.on_profiles else None

    def __len__(self) -> int:
        # As in MATLAB, rows that do not fill a last batch wait for another epoch's order.
        return max(len(self.labels) // self.batch_size, 1)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        trainer = self.module.trainer
        order = np.random.default_rng([self.seed, trainer.current_epoch, 1]).permutation(len(self.labels))
        for step in range(len(self)):
            rows = order[step * self.batch_size : (step + 1) * self.batch_size][
                trainer.global_rank :: trainer.world_size
            ]
            resized = self.module.network.resized(self.images, rows) if self.profiles is None else self.profiles[rows]
            seed = derive_seed(self.seed, trainer.current_epoch, step, trainer.global_rank)
            yield torch.from_numpy(self.augmentation(resized.numpy(), seed)), torch.from_numpy(self.labels[rows])


class Epochs(lightning.Callback):
    """Seeds each epoch, then records its losses and saves a checkpoint."""

    def __init__(self, checkpoint: Path, seed: int, watched: tuple[Images, np.ndarray] | None) -> None:
        self.checkpoint, self.seed, self.watched = checkpoint, seed, watched
        self.curve: Curve = []
        self.losses: list[Tensor] = []
        self.on_progress: Callable[[float], None] | None = None
        self.on_curve: Callable[[Curve], None] | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"curve": self.curve}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.curve = state_dict["curve"]

    def on_train_epoch_start(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        # Lightning's resume does not restore random state, so dropout is seeded afresh each epoch.
        torch.manual_seed(derive_seed(self.seed, trainer.current_epoch, trainer.global_rank))
        self.losses = []

    def on_train_batch_end(
        self, trainer: lightning.Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.losses.append(outputs["loss"])
        if self.on_progress:
            self.on_progress(trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches)

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        loss = float(trainer.strategy.reduce(torch.stack(self.losses).mean()))
        if not np.isfinite(loss):
            raise DivergedError(
                f"Training diverged in epoch {trainer.current_epoch + 1}: the loss is {loss}.\nLower model.lr."
            )
        record = {"epoch": trainer.current_epoch + 1, "train_loss": loss}
        if self.watched:
            images, labels = self.watched
            log_risks = log_softmax(pl_module.network.score(images), axis=1)
            record["inner_loss"] = float(-log_risks[np.arange(len(labels)), labels].mean())
            record["inner_auc"] = float(np.mean([auc(risk, labels == label) for label, risk in enumerate(log_risks.T)]))
        self.curve.append(record)
        trainer.save_checkpoint(self.checkpoint, weights_only=False)
        if self.on_curve:
            self.on_curve(self.curve)
