"""The Methods for logistic regression and the MLP, which train all their sets as one Lightning module."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from eyefold.core.cohort import Cohort
from eyefold.core.errors import DivergedError, EyefoldError
from eyefold.core.protocols import Context, TrainingSet
from eyefold.core.splits import derive_seed, held_out_share
from eyefold.engine.lightning_runs import quiet_trainer
from eyefold.engine.table_scorer import TableScorer
from eyefold.engine.table_training import Encoded, encode
from eyefold.estimators.encoding import feature_columns
from eyefold.estimators.predictors import Layers
from eyefold.networks.logistic import LogisticFolds
from eyefold.networks.mlp import Mlp, MlpData, MlpFolds
from eyefold.networks.settings import LogisticSettings, MlpSettings
from eyefold.runs.models import read_arrays, write_arrays

GROUP_BYTES = 400e6
STOPPING_SHARE = 0.15
CHECKPOINT_SECONDS = 5.0


def _groups(cohort: Cohort, training_sets: Sequence[TrainingSet], select: str) -> Iterator[list[Encoded]]:
    """As many encoded sets at a time as fit a fixed amount of memory."""
    columns, group = feature_columns(cohort), []
    for training in training_sets:
        group.append(encode(cohort, columns, training, select))
        if sum(data.inputs.nbytes for data in group) > GROUP_BYTES or training is training_sets[-1]:
            yield group
            group = []


def _fit(module: lightning.LightningModule, steps: int, *callbacks: lightning.Callback) -> None:
    # Tables this small are faster on the CPU than on any GPU, whose calls cost more than the arithmetic.
    with quiet_trainer(accelerator="cpu", devices=1, max_epochs=1, callbacks=list(callbacks)) as trainer:
        trainer.fit(module, range(steps))


@dataclass(frozen=True)
class LogisticTraining:
    settings: LogisticSettings
    steps: int

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[TableScorer]:
        # As in liblinear, more than two classes are fitted one against the rest.
        outputs = [1] if len(cohort.classes) == 2 else list(range(len(cohort.classes)))
        done = 0
        for group in _groups(cohort, training_sets, self.settings.select):
            designs = [torch.from_numpy(np.pad(data.inputs, ((0, 0), (0, 1)), constant_values=1)) for data in group]
            targets = [torch.from_numpy(data.labels == output).double() for data in group for output in outputs]
            module = LogisticFolds([design for design in designs for _ in outputs], targets, self.settings.C)
            _fit(module, self.steps)
            done += len(group)
            context.progress(done / len(training_sets), "all folds")
            for index, data in enumerate(group):
                own = range(index * len(outputs), (index + 1) * len(outputs))
                weights = np.stack([module.weights[place].numpy() for place in own], axis=1)
                losses = zip(*(module.losses[place] for place in own), strict=False)
                context.log(
                    data.training.name,
                    [{"epoch": n, "train_loss": float(np.mean(loss))} for n, loss in enumerate(losses, 1)],
                )
                yield TableScorer(data.encoder, Layers([weights[:-1]], [weights[-1]], len(cohort.classes)))


@dataclass(frozen=True)
class MlpTraining:
    settings: MlpSettings
    epochs: int
    batch_size: int

    def network(self, cohort: Cohort, data: Encoded) -> Mlp:
        inputs, seed = data.inputs.astype(np.float32), data.training.seed
        prepared = MlpData(inputs, data.labels, seed)
        if (
            self.settings.patience
            and (held := held_out_share(cohort.take(data.rows), STOPPING_SHARE, derive_seed(seed, 3))).any()
        ):
            prepared = MlpData(inputs[~held], data.labels[~held], seed, (inputs[held], data.labels[held]))
        return Mlp(prepared, len(cohort.classes), self.settings, self.epochs, self.batch_size)

    def fit(self, cohort: Cohort, training_sets: Sequence[TrainingSet], context: Context) -> Iterator[TableScorer]:
        done = 0
        for group in _groups(cohort, training_sets, self.settings.select):
            networks = [self.network(cohort, data) for data in group]
            # The file's name says what was being trained, so that a checkpoint never resumes anything else.
            paths = [context.folder / data.training.name / f"mlp_{self._signature(data)}.safetensors" for data in group]

            def progress(share: float, done: int = done, size: int = len(group)) -> None:
                context.progress((done + share * size) / len(training_sets), "all folds")

            # One single-threaded network per core beats threads inside such small products.
            with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):
                _fit(MlpFolds(networks, pool), self.epochs, _Checkpoints(paths, progress))
            done += len(group)
            for data, network, path in zip(group, networks, paths, strict=True):
                losses = network.losses.numpy()[: network.epochs_done].tolist()
                if not np.isfinite(network.best.numpy()).all() or not np.isfinite(losses[-1][0]):
                    raise DivergedError("Training diverged: the loss is not finite.\nLower model.lr.")
                names = ("train_loss", "inner_loss") if network.data.stopping else ("train_loss",)
                context.log(
                    data.training.name,
                    [{"epoch": n, **dict(zip(names, pair, strict=False))} for n, pair in enumerate(losses, 1)],
                )
                weights, biases = zip(*network.layers(network.best), strict=True)
                path.unlink(missing_ok=True)
                yield TableScorer(data.encoder, Layers(list(weights), list(biases), len(cohort.classes)))

    def _signature(self, data: Encoded) -> str:
        return hashlib.sha256(repr((self, data.training.seed)).encode() + data.rows.tobytes()).hexdigest()[:12]


class _Checkpoints(lightning.Callback):
    """Restores each network's state, and saves it every few seconds: epochs are too short to save after each."""

    def __init__(self, paths: list[Path], progress: Callable[[float], None]) -> None:
        self.paths, self.progress, self.saved_at = paths, progress, time.monotonic()

    def on_train_start(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        for network, path in zip(pl_module.networks, self.paths, strict=True):
            try:
                network.load_state_dict({name: torch.from_numpy(array) for name, array in read_arrays(path).items()})
            except EyefoldError:
                continue  # absent or damaged: starting again gives the same result

    def on_train_batch_end(self, trainer: lightning.Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        self.progress(pl_module.share_done)
        if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
            for network, path in zip(pl_module.networks, self.paths, strict=True):
                write_arrays(path, {name: tensor.numpy() for name, tensor in network.state_dict().items()})
            self.saved_at = time.monotonic()
