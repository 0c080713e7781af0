"""The Lightning module that trains an image network."""

from typing import Any

import lightning
import torch
from torch import Tensor
from torch.nn import functional

from eyefold.networks.image_network import ImageNetwork
from eyefold.networks.settings import NetworkSettings


class ImageClassifier(lightning.LightningModule):
    """Subclass it and set `model.module` to change the loss, the optimiser or the schedule."""

    def __init__(self, network: ImageNetwork, settings: NetworkSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    def training_step(self, batch: tuple[Tensor, Tensor], batch_index: int) -> Tensor:
        images, labels = batch
        return functional.cross_entropy(self(images), labels)

    def configure_optimizers(self) -> Any:
        optimizer = self._optimizer()
        if self.settings.schedule == "constant":
            return optimizer
        steps, adam = int(self.trainer.estimated_stepping_batches), self.settings.optimizer == "adamw"
        cycle = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.settings.lr, steps, pct_start=0.15, cycle_momentum=adam
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}

    def _optimizer(self) -> torch.optim.Optimizer:
        settings, parameters = self.settings, self.parameters()
        common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
        if settings.optimizer == "rmsprop":
            return torch.optim.RMSprop(parameters, alpha=settings.momentum, **common)
        if settings.optimizer == "sgd":
            return torch.optim.SGD(parameters, momentum=settings.momentum, fused=True, **common)
        return torch.optim.AdamW(parameters, betas=(settings.momentum, 0.999), fused=True, **common)
