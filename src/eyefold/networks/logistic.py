"""L2 logistic regression on many training sets at once, with liblinear's objective."""

from collections.abc import Sequence

import lightning
import torch
from torch import Tensor
from torch.nn import functional

TOLERANCE = 1e-9


class LogisticFolds(lightning.LightningModule):
    """Minimises `|w|²/2 + C · Σ log-loss` for each (design, target) pair; a training step is a Newton step for all.

    As in liblinear the intercept is a weight like the others, so a design ends with a column of ones.
    """

    def __init__(self, designs: Sequence[Tensor], targets: Sequence[Tensor], strength: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.designs, self.targets, self.strength = designs, targets, strength
        self.weights = torch.nn.ParameterList(design.new_zeros(design.shape[1]) for design in designs).requires_grad_(
            False
        )
        self.converged = [False] * len(designs)
        self.losses: list[list[float]] = [[] for _ in designs]

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, _step: int) -> None:
        for index, (design, target) in enumerate(zip(self.designs, self.targets, strict=True)):
            if not self.converged[index]:
                self._newton_step(index, design, target, self.weights[index])
        self.trainer.should_stop = all(self.converged)

    def _newton_step(self, index: int, design: Tensor, target: Tensor, weights: Tensor) -> None:
        def objective(candidate: Tensor) -> tuple[float, float]:
            loss = functional.binary_cross_entropy_with_logits(design @ candidate, target).item()
            return (candidate @ candidate).item() / 2 + self.strength * len(design) * loss, loss

        risk = torch.sigmoid(design @ weights)
        gradient = weights + self.strength * design.T @ (risk - target)
        rooted = design * (self.strength * risk * (1 - risk)).sqrt()[:, None]
        if design.shape[1] <= len(design):
            step = torch.linalg.solve(rooted.T @ rooted + torch.eye(design.shape[1]), gradient)
        else:  # more features than rows: Woodbury's identity gives the smaller system
            step = gradient - rooted.T @ torch.linalg.solve(
                rooted @ rooted.T + torch.eye(len(design)), rooted @ gradient
            )
        before = objective(weights)[0]
        self.converged[index] = (gradient @ step).item() <= TOLERANCE * before
        while (after := objective(weights - step))[0] > before and step.abs().max() > TOLERANCE:
            step /= 2
        weights -= step
        self.losses[index].append(after[1])
