import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from support import masks, read, real_data

from eyefold import EyefoldError
from eyefold.readers.pixels import decode
from eyefold.readers.settings import DataSettings
from eyefold.readers.stacks import read_stack

CUP = masks(1, (197, 383))[0]


def palette(colours):
    image = Image.frombytes("P", CUP.shape[::-1], CUP.astype(np.uint8).tobytes())
    image.putpalette(colours)
    return image


def painted(inside, outside):
    return Image.fromarray(np.where(CUP[..., None], inside, outside).astype(np.uint8))


SAVED_AS = {
    "1bit.png": lambda: Image.fromarray(CUP),
    "1bit.TIF": lambda: Image.fromarray(CUP),
    "1bit.bmp": lambda: Image.fromarray(CUP),
    "0_1.png": lambda: Image.fromarray(CUP.astype(np.uint8)),
    "0_255.BMP": lambda: Image.fromarray(CUP.astype(np.uint8) * 255),
    "16bit.png": lambda: Image.fromarray(CUP.astype(np.uint16) * 65535),
    "16bit_0_1.tiff": lambda: Image.fromarray(CUP.astype(np.uint16)),
    "float.tif": lambda: Image.fromarray(CUP.astype(np.float32)),
    "inverted.png": lambda: Image.fromarray(~CUP),
    "red_palette.png": lambda: palette([0, 0, 0, 128, 0, 0]),
    "inverting_lut.tif": lambda: palette([255, 255, 255, 0, 0, 0]),
    "rgb.png": lambda: painted([255] * 3, [0] * 3),
    "rgb_0_1.png": lambda: painted([1] * 3, [0] * 3),
    "red_only_0_1.png": lambda: painted([1, 0, 0], [0] * 3),
    "opaque.png": lambda: painted([255] * 4, [0, 0, 0, 255]),
    "in_alpha.png": lambda: painted([0, 0, 0, 255], [0] * 4),
    "over_transparent_white.png": lambda: painted([255, 0, 0, 128], [255, 255, 255, 0]),
    "grey_alpha.png": lambda: painted([255, 255], [0, 255]),
    "lossy.jpg": lambda: Image.fromarray(CUP.astype(np.uint8) * 255),
    "lossy_rgb.JPEG": lambda: painted([255] * 3, [0] * 3),
}


def stack(*images, **keys):
    paths = [Path(f"{number}.png") for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return read_stack(paths, DataSettings(**keys))


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_mask_is_the_same_however_it_was_saved(name):
    SAVED_AS[name]().save(name)
    images = read_stack([Path(name)], DataSettings()).images
    assert images.kind == "mask"
    assert np.array_equal(images.pixels(slice(None))[0], CUP)


@pytest.mark.parametrize("brightness", [255, 90, 30])
def test_a_scan_is_never_thresholded_even_if_dark_with_a_bright_caption(brightness):
    random = np.random.default_rng(0)
    band = np.exp(-(((np.arange(200) - 90) / 15) ** 2))[:, None]
    image = Image.fromarray(((0.1 + 0.9 * band) * random.random((200, 300)) * brightness).astype(np.uint8))
    ImageDraw.Draw(image).rectangle((5, 180, 60, 190), 255)
    image.save("scan.png")
    assert decode(Path("scan.png")).kind == "greyscale"
    assert np.array_equal(decode(Path("scan.png")).pixels, image)


def test_real_scans_are_never_masks():
    assert {decode(path).kind for path in sorted(real_data("afio/bscans").glob("*.jpg"))[:8]} == {"colour"}


def test_a_label_map_is_refused():
    with pytest.raises(EyefoldError, match="label map with 3 values"):
        stack((CUP.astype(np.uint8) + (CUP & (np.arange(383) > 200))).astype(np.uint8))


def test_mixed_polarity_is_an_error_until_the_user_says_so():
    with pytest.raises(EyefoldError, match=r"(?s)2.png looks black on white.*data.cup=either"):
        stack(CUP, CUP, ~CUP)
    assert (stack(CUP, CUP, ~CUP, cup="either").images.pixels(slice(None)) == CUP).all()


def test_unequal_sizes_are_an_error_until_the_user_says_so():
    with pytest.raises(EyefoldError, match=r"(?s)2.png is 383×180.*data.unequal=pad"):
        stack(CUP, CUP, CUP[:180])
    assert (stack(CUP, CUP, CUP[:180], unequal="pad").images.pixels(slice(None)) == CUP).all()
    assert (stack(CUP, CUP, CUP.repeat(2, 0).repeat(2, 1), unequal="stretch").images.pixels(slice(None)) == CUP).all()


def test_masks_and_scans_are_not_mixed():
    with pytest.raises(EyefoldError, match=r"2\.png is a greyscale scan"):
        stack(CUP, CUP, np.random.default_rng(0).integers(0, 255, CUP.shape, np.uint8))


def test_cups_cut_off_by_an_edge_are_found():
    assert stack(CUP, np.roll(CUP, 150, 1), np.roll(CUP, -16, 0), cup="white").images.touches_edge().tolist() == [
        False,
        True,
        False,
    ]


def test_an_image_above_64_megapixels_is_refused():
    Image.new("1", (8001, 8001)).save("huge.png")
    with pytest.raises(EyefoldError, match=r"huge\.png is above the limit of 64 megapixels"):
        decode(Path("huge.png"))


@pytest.fixture
def folder(cups):
    return Path(shutil.copytree(cups / "masks", "masks"))


@pytest.mark.parametrize("keep", [0, 20, 100])
def test_a_corrupt_image_is_named(folder, keep):
    victim = next(folder.rglob("*.png"))
    victim.write_bytes(victim.read_bytes()[:keep])
    with pytest.raises(EyefoldError, match=f"{victim} is damaged"):
        read(folder)


def test_clutter_is_ignored(folder):
    before = read(folder).fingerprint()
    eye = next(folder.rglob("OD"))
    for path in (
        eye / "Thumbs.db",
        eye / "._1.png",
        folder / ".DS_Store",
        folder / "__MACOSX" / "a" / "1.png",
        folder / "notes.docx",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"junk")
    (eye / "loop").symlink_to(folder.resolve())
    assert read(folder).fingerprint() == before


def test_folders_file_names_and_manifests_give_one_cohort(folder):
    rows = []
    for path in folder.rglob("*.png"):
        label, patient, eye, name = path.relative_to(folder).parts
        Path("flat", label).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("flat", label, f"{patient}_{'R' if eye == 'OD' else 'left'}_{name}"))
        rows.append((str(path).replace("/", "\\"), patient, eye.lower(), label))
    pd.DataFrame(rows, columns=["Image", "Patient ID", "Side", "Diagnosis"]).sample(frac=1, random_state=0).to_csv(
        "list.csv", index=False
    )
    assert (
        read(folder).fingerprint()
        == read("flat", filename="patient_eye_scan").fingerprint()
        == read("list.csv").fingerprint()
    )
    with pytest.raises(
        EyefoldError, match=r"(?s)nothing says which patient.*<class>/<patient>.*data.filename=patient_eye_scan"
    ):
        read("flat")
    Path(rows[3][0].replace("\\", "/")).unlink()
    with pytest.raises(EyefoldError, match=r"list.csv, row \d+: .*png does not exist"):
        read("list.csv")


def test_one_image_under_two_patients_is_caught_but_blank_masks_are_not(folder):
    first, second = sorted(folder.rglob("OD/1.png"))[:2]
    for path in (first, second):
        Image.new("1", (90, 50)).save(path)
    assert len(read(folder)) == 72
    Image.open(first.with_name("2.png")).convert("RGB").save(second)
    with pytest.raises(EyefoldError, match="same image under two patients"):
        read(folder)


def test_fellow_eyes_may_differ_but_one_eye_may_not(folder):
    first, second = sorted((folder / "normal").iterdir())[:2]
    shutil.move(first / "OD", folder / "glaucoma" / first.name / "OD")
    (folder / "glaucoma" / second.name / "OD").mkdir(parents=True)
    shutil.move(second / "OD" / "1.png", folder / "glaucoma" / second.name / "OD")
    cohort = read(folder)
    (exclusion,) = cohort.provenance.exclusions
    assert exclusion.rows["patient"].tolist() == [second.name] * 2
    assert set(cohort.rows["label"][cohort.rows["patient"] == first.name]) == {"normal", "glaucoma"}


def test_the_real_masks_are_read_as_documented():
    cohort = read(real_data("nyu_cups"))
    assert (len(cohort), len(cohort.first_of_eye), cohort.patients.max() + 1) == (3804, 634, 357)
    assert cohort.images.touches_edge().sum() == 247


def test_a_clinic_table_joins_with_or_without_class_folders(folder, cups):
    for patient in folder.glob("*/*"):
        if patient.is_dir():
            shutil.copytree(patient, Path("unsorted", patient.name.upper()))
    filed, unsorted = (read(path, table=str(cups / "clinic.csv")) for path in (folder, "unsorted"))
    assert filed.features == ("age", "sex", "rnfl_um", "iop_mmHg", "cct_um")
    assert unsorted.rows[["label", "digest"]].equals(filed.rows[["label", "digest"]])
    expected = filed.rows.merge(pd.read_csv(cups / "clinic.csv"), on=["patient", "eye"])["rnfl_um"]
    assert filed.columns["rnfl_um"].tolist() == unsorted.columns["rnfl_um"].tolist() == expected.tolist()
