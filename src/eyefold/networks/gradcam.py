"""Grad-CAM (Selvaraju et al. 2017): weight a layer's channels by their mean gradient, and keep what is positive."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eyefold.core.errors import EyefoldError, suggestion
from eyefold.core.images import Images
from eyefold.networks.image_network import ImageNetwork
from eyefold.networks.stacks import head

BATCH = 12


def grad_cam(network: ImageNetwork, images: Images, targets: np.ndarray, layer: str | None = None) -> np.ndarray:
    """(scans, rows, columns) maps on the layer's own grid, unscaled, for each scan's class in `targets`."""
    network.eval().requires_grad_(False)
    layer = layer or _default_layer(network.backbone)
    maps = []
    for start in range(0, len(images), BATCH):
        rows = slice(start, start + BATCH)
        resized = network.resized(images, rows).to(network.device)
        with torch.enable_grad():
            activations, logits = _through_layer(network, resized, layer) if layer else _through_head(network, resized)
            chosen = logits.gather(1, torch.as_tensor(targets[rows], device=logits.device)[:, None]).sum()
            (gradients,) = torch.autograd.grad(chosen, activations)
        activations, gradients = (
            _as_planes(tensor.detach(), network.backbone, layer) for tensor in (activations, gradients)
        )
        maps.append((gradients.mean(dim=(2, 3), keepdim=True) * activations).sum(dim=1).relu().cpu().numpy())
    return np.concatenate(maps)


def enlarged(maps: np.ndarray, height: int, width: int) -> np.ndarray:
    """Maps at an image's size, each scaled from 0 to 1."""

    def scaled(values: Tensor) -> Tensor:
        values = values - values.amin(dim=(2, 3), keepdim=True)
        return values / values.amax(dim=(2, 3), keepdim=True).clamp_min(torch.finfo(values.dtype).tiny)

    return scaled(functional.interpolate(scaled(torch.from_numpy(maps)[:, None]), (height, width), mode="bilinear"))[
        :, 0
    ].numpy()


def _default_layer(backbone: Any) -> str | None:
    """None where the output of `forward_features` will do, which needs no hook."""
    if getattr(backbone, "num_prefix_tokens", 0) and hasattr(backbone, "blocks"):
        # A transformer's head reads only the class token, so the patches' last influence is before the last attention.
        return f"blocks.{len(backbone.blocks) - 1}.norm1"
    if hasattr(backbone, "forward_features") and hasattr(backbone, "forward_head"):
        return None
    return next(
        (name for name, module in reversed(list(backbone.named_modules())) if isinstance(module, nn.Conv2d)), "?"
    )


def _through_head(network: ImageNetwork, resized: Tensor) -> tuple[Tensor, Tensor]:
    activations = network.features(resized).detach().requires_grad_()
    return activations, head(network.backbone, activations.clone())


def _through_layer(network: ImageNetwork, resized: Tensor, layer: str) -> tuple[Tensor, Tensor]:
    modules = dict(network.backbone.named_modules())
    if layer not in modules:
        raise EyefoldError(f'The network has no layer "{layer}".\n{suggestion(layer, filter(None, modules))}')
    captured: list[Tensor] = []

    def capture(_module: nn.Module, _inputs: Any, output: Tensor) -> Tensor:
        # Cutting the graph here works on frozen backbones; passing on a copy keeps an in-place ReLU off the original.
        captured.append(output.detach().requires_grad_())
        return captured[-1].clone()

    with modules[layer].register_forward_hook(capture):
        logits = network.backbone(network.preprocessing(resized))
    if not captured:
        raise EyefoldError(f'Layer "{layer}" only holds other layers and is never run itself.\nChoose one inside it.')
    return captured[-1], logits


def _as_planes(tensor: Tensor, backbone: Any, layer: str | None) -> Tensor:
    """(batch, channels, rows, columns), from whichever layout the network uses."""
    if tensor.ndim == 3:
        tokens = tensor[:, getattr(backbone, "num_prefix_tokens", 0) :]
        if (side := math.isqrt(tokens.shape[1])) ** 2 == tokens.shape[1]:
            return tokens.unflatten(1, (side, side)).permute(0, 3, 1, 2)
    if tensor.ndim != 4:
        raise EyefoldError(f'Layer "{layer}" gives no map of the image.\nChoose a convolutional layer with layer=.')
    # Inputs are square, so the two equal axes are the image's.
    channels_last = tensor.shape[2] != tensor.shape[3] or getattr(backbone, "output_fmt", "") == "NHWC"
    return tensor.permute(0, 3, 1, 2) if channels_last and tensor.shape[1] == tensor.shape[2] else tensor
