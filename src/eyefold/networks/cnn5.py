"""The cup paper's network."""

from torch import Tensor, nn

CHANNELS = (32, 64, 128, 256, 512)


class Cnn5(nn.Module):
    """Five blocks of 3×3 convolution, batch norm, ReLU and 2×2 max-pool; dropout; one linear layer."""

    def __init__(self, in_channels: int, classes: int, size: int = 224, dropout: float = 0.25) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for before, after in zip((in_channels, *CHANNELS), CHANNELS, strict=False):
            # Batch norm would cancel a bias.
            self.features.append(nn.Conv2d(before, after, 3, padding=1, bias=False))
            self.features.extend([nn.BatchNorm2d(after), nn.ReLU(inplace=True), nn.MaxPool2d(2)])
        side = size >> len(CHANNELS)
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(dropout), nn.Linear(CHANNELS[-1] * side * side, classes))

    def forward_features(self, images: Tensor) -> Tensor:
        return self.features(images)

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
