import numpy as np
import pytest
import torch
from support import as_images, masks

from eyefold import EyefoldError
from eyefold.networks.augmentation import Augmentation
from eyefold.networks.gradcam import enlarged, grad_cam
from eyefold.networks.image_network import ImageNetwork, choose_architecture
from eyefold.networks.settings import AugmentSettings

IMAGES, TARGETS = as_images(masks(4)), np.array([0, 1, 1, 0])


def network(name, size=96):
    torch.manual_seed(0)
    return ImageNetwork(choose_architecture(name, "mask", 2, size, 0.25, None, {})).eval()


@pytest.mark.parametrize(
    ("name", "layer", "theirs"),
    [
        ("cnn5", None, "features"),
        ("cnn5", "features.10", "features.10"),
        ("resnet18", None, "layer4"),
        ("resnet18", "layer3", "layer3"),
        ("vgg16", None, "features"),
    ],
)
def test_maps_equal_the_grad_cam_package(name, layer, theirs):
    package = pytest.importorskip("pytorch_grad_cam", reason="`make test` installs grad-cam")
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    ours = network(name, 224 if name == "vgg16" else 96)
    inputs = ours.preprocessing(ours.resized(IMAGES, slice(None)))
    with package.GradCAM(ours.backbone, [ours.backbone.get_submodule(theirs)]) as cam:
        # Scaled up, so that the 1e-7 that the package adds to each map's range does not count.
        expected = cam(inputs, [lambda out, t=target: 1e4 * ClassifierOutputTarget(t)(out) for target in TARGETS])
    assert expected.max() > 0.99
    np.testing.assert_allclose(enlarged(grad_cam(ours, IMAGES, TARGETS, layer), *inputs.shape[2:]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "side"), [("test_vit", 10), ("test_convnext", 3), ("test_mambaout", 3), ("mobilenetv3_small_050", 3)]
)
def test_other_families_give_maps(name, side):
    maps = np.concatenate([grad_cam(network(name), IMAGES, targets) for targets in (TARGETS, 1 - TARGETS)])
    assert maps.shape == (8, side, side)
    assert maps.max() > 0


def test_a_layer_before_an_in_place_relu_keeps_its_negative_values():
    in_place, copying = network("cnn5"), network("cnn5")
    copying.backbone.features[18].inplace = False
    np.testing.assert_array_equal(*(grad_cam(each, IMAGES, TARGETS, "features.17") for each in (in_place, copying)))


def test_an_unknown_layer_gets_a_suggestion():
    with pytest.raises(EyefoldError, match="Did you mean layer4"):
        grad_cam(network("resnet18"), IMAGES, TARGETS, "layer_4")


def test_augmentation_keeps_masks_binary_and_follows_its_seed():
    augment, batch = (
        Augmentation(AugmentSettings(10, 0.05, 0.05, 5, True), is_mask=True),
        masks(1).repeat(6, 0).astype(np.uint8),
    )
    first = augment(batch, 1)
    assert set(np.unique(first)) == {0, 1}
    assert len(np.unique(first, axis=0)) == 6
    assert not np.array_equal(augment(batch, 2), first)
    assert np.array_equal(augment(batch, 1), first)
