import numpy as np
import pytest
import torch
from PIL import Image
from support import masks, metric

import eyefold
from eyefold import EyefoldError
from eyefold.networks.cupnet import Cupnet, depth_profiles
from eyefold.networks.image_network import choose_architecture
from eyefold.networks.profile_augmentation import ProfileAugmentation
from eyefold.networks.settings import AugmentSettings


def test_a_profile_keeps_the_cups_area_whatever_the_resolution():
    cups = torch.from_numpy(masks(3, (100, 384))).byte()
    profiles = depth_profiles(cups, 64)
    torch.testing.assert_close(profiles.mean(dim=(1, 2)), cups.float().mean(dim=(1, 2)))
    torch.testing.assert_close(depth_profiles(cups.repeat_interleave(2, 1).repeat_interleave(2, 2), 64), profiles)


def test_a_mirrored_scan_gets_the_same_answer():
    network, profiles = Cupnet(1, 2).eval(), torch.rand(4, 1, 1, 64)
    torch.testing.assert_close(network(profiles), network(profiles.flip(3)))


def test_augmentation_changes_only_what_is_asked():
    profiles = depth_profiles(torch.from_numpy(masks(20)).byte(), 64).numpy()
    np.testing.assert_allclose(ProfileAugmentation(AugmentSettings(0, 0, 0, 0, False))(profiles, 0), profiles)
    moved = ProfileAugmentation(AugmentSettings(0, 0.02, 0, 0, True))(profiles, 0)
    assert not np.allclose(moved, profiles)
    np.testing.assert_allclose(moved.sum(axis=2), profiles.sum(axis=2), rtol=0.01)


def test_it_trains_explains_and_exports(cups, other_cups, no_figures):
    run = eyefold.train("model=cupnet", "cv.folds=2", "trainer.max_epochs=15", data=cups / "masks", out="run")
    assert metric(run.evaluate(other_cups / "masks", out="external"), "auc", split="external")["value"] > 0.8
    overlay = next(run.explain(out="maps").parent.glob("overlays/*/*.png"))
    assert Image.open(overlay).size == (90, 50)
    for kind in ("onnx", "torch"):  # an export checks itself against `predict`
        assert (run.export(format=kind, out=kind) / "MODEL_CARD.md").exists()
    with pytest.raises(EyefoldError, match="binary masks"):
        choose_architecture("cupnet", "greyscale", 2, 64, 0, None, {})
