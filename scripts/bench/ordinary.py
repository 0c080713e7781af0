"""The ordinary Lightning and albumentations program for the cup paper, with loader workers on a GPU."""

import logging
import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import lightning
import torch
import torchvision
from albumentations.pytorch import ToTensorV2
from common import BATCH, DEVICE, TIMM, plain_cnn5

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
WORKERS = {} if DEVICE == "cpu" else {"num_workers": min(os.cpu_count(), 8), "persistent_workers": True}


def augmentations():
    affine = albumentations.Affine(
        rotate=(-10, 10), translate_percent=(-0.05, 0.05), shear={"x": (-5, 5), "y": (0, 0)}, p=1
    )
    return [albumentations.HorizontalFlip(), affine]


class Masks(torch.utils.data.Dataset):
    def __init__(self, files, changes):
        self.files = files
        self.transform = albumentations.Compose(
            [albumentations.Resize(224, 224), *changes, albumentations.Normalize(), ToTensorV2()]
        )

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        path, label = self.files[index]
        return self.transform(image=cv2.imread(path))["image"], label


class Module(lightning.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model
        self.network = torchvision.models.get_model(model, num_classes=2) if model in TIMM else plain_cnn5(3)

    def training_step(self, batch, _):
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def predict_step(self, batch, _):
        return self.network(batch[0]).diff()[:, 0]

    def configure_optimizers(self):
        if self.model in TIMM:
            return torch.optim.SGD(self.parameters(), TIMM[self.model], momentum=0.9)
        return torch.optim.RMSprop(self.parameters(), 1e-4, alpha=0.9)


def trainer(epochs=1):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return lightning.Trainer(accelerator=DEVICE, devices=1, max_epochs=epochs, **quiet)


def fit(files, model, epochs):
    loader = torch.utils.data.DataLoader(Masks(files, augmentations()), BATCH, shuffle=True, drop_last=True, **WORKERS)
    trainer(epochs).fit(module := Module(model), loader)
    return module


def log_odds(module, files):
    return torch.cat(trainer().predict(module, torch.utils.data.DataLoader(Masks(files, []), BATCH, **WORKERS))).numpy()
