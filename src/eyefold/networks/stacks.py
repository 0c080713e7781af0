"""Networks whose `forward_features` is known, as the stacks of layers that the fast path runs."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from eyefold.networks.cnn5 import Cnn5
from eyefold.patches.sequence import Layer, Residual

BLOCKS = {
    "timm.models.resnet.BasicBlock": "conv1 bn1 drop_block act1 aa conv2 bn2 se drop_path act2",
    "timm.models.resnet.Bottleneck": "conv1 bn1 act1 conv2 bn2 drop_block act2 aa conv3 bn3 se drop_path act3",
}


def _name(module: nn.Module) -> str:
    return f"{type(module).__module__}.{type(module).__name__}"


def _flat(*modules: nn.Module | None) -> list[nn.Module]:
    return [
        layer
        for module in modules
        if module is not None
        for layer in (_flat(*module) if type(module) is nn.Sequential else [module])
    ]


def feature_stack(backbone: Any) -> list[Layer] | None:
    if isinstance(backbone, Cnn5) or _name(backbone) == "timm.models.vgg.VGG":
        return list(backbone.features)
    if _name(backbone) != "timm.models.resnet.ResNet":
        return None
    layers: list[Layer] = [*_flat(backbone.conv1, backbone.bn1, backbone.act1, backbone.maxpool)]
    block: Any
    for block in _flat(backbone.layer1, backbone.layer2, backbone.layer3, backbone.layer4):
        if _name(block) not in BLOCKS:
            layers.append(block)
            continue
        *branch, last = (getattr(block, name) for name in BLOCKS[_name(block)].split())
        layers += [Residual(_flat(*branch), _flat(block.downsample)), last]
    return layers


def head(backbone: Any, features: Tensor) -> Tensor:
    """`forward_head`. timm's VGG writes its linear layers as convolutions, which are far slower at that size."""
    if _name(backbone) != "timm.models.vgg.VGG" or features.shape[2:] != backbone.pre_logits.fc1.kernel_size:
        return backbone.forward_head(features)
    layers, values = backbone.pre_logits, features.flatten(1)
    values = layers.drop(layers.act1(functional.linear(values, layers.fc1.weight.flatten(1), layers.fc1.bias)))
    values = layers.act2(functional.linear(values, layers.fc2.weight.flatten(1), layers.fc2.bias))
    return backbone.head(values[:, :, None, None])
