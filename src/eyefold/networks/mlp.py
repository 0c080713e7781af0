"""The paper's table network, for many training sets at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import lightning
import numpy as np
import torch

from eyefold.networks import mlp_kernel
from eyefold.networks.settings import MlpSettings

# Rows that each network sees in one training step, so that Lightning's cost per step does not show.
ROWS_PER_STEP = 20_000


@dataclass(frozen=True)
class MlpData:
    inputs: np.ndarray  # float32 (rows, features)
    labels: np.ndarray
    seed: int
    stopping: tuple[np.ndarray, np.ndarray] | None = None  # inner held-out inputs and labels


class Mlp(torch.nn.Module):
    """One network. Its buffers are its whole training state, so `state_dict` is a checkpoint."""

    state: torch.Tensor
    best: torch.Tensor
    losses: torch.Tensor

    def __init__(self, data: MlpData, classes: int, settings: MlpSettings, epochs: int, batch_size: int) -> None:
        super().__init__()
        self.data, self.settings, self.batch_size = data, settings, batch_size
        self.widths = np.array([data.inputs.shape[1], *[settings.units] * settings.layers, classes - 1])
        self.register_buffer("state", torch.zeros(3, int(((self.widths[:-1] + 1) * self.widths[1:]).sum())))
        self.register_buffer("losses", torch.full((epochs, 2), torch.inf, dtype=torch.float64))  # training, held out
        random = np.random.default_rng(data.seed)
        for weights, _ in self.layers(self.state[0]):
            limit = np.sqrt(6 / sum(weights.shape))  # Glorot, the default of the paper's Keras model
            weights[:] = random.uniform(-limit, limit, weights.shape)
        self.register_buffer("best", self.state[0].clone())

    def layers(self, vector: torch.Tensor) -> list[tuple[np.ndarray, np.ndarray]]:
        return [mlp_kernel.layer(vector.numpy(), self.widths, index) for index in range(len(self.widths) - 1)]

    @property
    def epochs_done(self) -> int:
        return int((self.losses.numpy()[:, 0] != np.inf).sum())

    @property
    def finished(self) -> bool:
        done, patience = self.epochs_done, self.settings.patience
        stalled = (
            self.data.stopping is not None and patience and done - 1 - self.losses.numpy()[:, 1].argmin() >= patience
        )
        return done == len(self.losses) or bool(stalled)

    def advance(self, epochs: int) -> None:
        data, settings, state, losses = self.data, self.settings, self.state.numpy(), self.losses.numpy()
        steps_per_epoch = -(-len(data.labels) // self.batch_size)
        for epoch in range(self.epochs_done, min(self.epochs_done + epochs, len(losses))):
            if data.stopping is not None and self.finished:
                break
            order = np.random.default_rng([data.seed, epoch, 1]).permutation(len(data.labels))
            schedule = self.batch_size, epoch * steps_per_epoch, settings.lr, settings.decay_for(len(data.labels))
            losses[epoch, 0] = mlp_kernel.train_epoch(state, self.widths, data.inputs, data.labels, order, *schedule)
            if data.stopping is not None:
                losses[epoch, 1] = mlp_kernel.mean_loss(state[0], self.widths, *data.stopping)
            if data.stopping is None or losses[:, 1].argmin() == epoch:
                self.best.numpy()[:] = state[0]


class MlpFolds(lightning.LightningModule):
    """Trains every network side by side, a few epochs a step. Each ends exactly as it would alone."""

    def __init__(self, networks: Sequence[Mlp], pool: ThreadPoolExecutor) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.members, self.networks, self.pool = torch.nn.ModuleList(networks), networks, pool
        self.epochs_per_step = max(ROWS_PER_STEP // max(len(network.data.labels) for network in networks), 1)

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, _step: int) -> None:
        list(self.pool.map(lambda network: network.advance(self.epochs_per_step), self.networks))
        self.trainer.should_stop = all(network.finished for network in self.networks)

    @property
    def share_done(self) -> float:
        return float(
            np.mean([1 if network.finished else network.epochs_done / len(network.losses) for network in self.networks])
        )
