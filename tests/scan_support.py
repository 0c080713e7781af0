"""Synthetic B-scans, and the device files that could hold them."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from eyefold.anatomy.synthetic import synthetic_scan

SHAPE = (248, 384)
UM = {"um_across": 4500 / SHAPE[1], "um_down": 1900 / SHAPE[0]}
BMO = ["bmo_left_x", "bmo_left_y", "bmo_right_x", "bmo_right_y"]
SECRETS = ("Doe", "19511003", "1951-10-03")


@cache
def known_scan(seed, disc=True):
    """8-bit pixels, and the scan with its true lines."""
    scan = synthetic_scan(np.random.default_rng(seed), SHAPE, disc=disc)
    return scan.as_saved(), scan


def saved(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return Path(path)


def round_disc(seed):
    """A scan whose left half is mirrored about the centre of the opening, and the opening's radius in pixels."""
    pixels, scan = known_scan(seed)
    centre, half = round(scan.bmo[:, 0].mean()), SHAPE[1] // 2
    left = pixels[:, (centre - np.arange(half)[::-1]).clip(0)]
    return np.hstack([left, left[:, ::-1]]), centre - scan.bmo[0, 0] + 0.5


def revolved(section, centre, scans=64):
    """A cube, as wide as it is long, of the section turned about a point given as shares of the two."""
    width = section.shape[1]
    x, y = np.arange(width) - centre[0] * width, (np.arange(scans)[:, None] / scans - centre[1]) * width
    return section[:, (width // 2 + np.hypot(x, y)).astype(int).clip(0, width - 1)].swapaxes(0, 1)


def star_tracks(count):
    """Clockwise from the one that runs upwards; in mm, with y down."""
    angles = np.radians(90 - 180 * np.arange(count) / count)
    half = 2.25 * np.column_stack([np.cos(angles), -np.sin(angles)])
    return np.stack([4 - half, 4 + half], axis=1)


def raster_tracks(count):
    return np.array([[[0, y], [4.5, y]] for y in 4.5 * np.arange(count) / count])


def write_vol(path, frames, tracks, layers=None, eye="OD"):
    reader = pytest.importorskip("eyepy.io.he.vol_reader")
    count, height, width = np.shape(frames)
    layers = np.full((count, 2, width), np.nan) if layers is None else layers
    scans = [
        dict(zip(("start_x", "start_y", "end_x", "end_y"), track.ravel(), strict=True))
        | {"version": "HSF-BS-103", "bscan_hdr_size": 256 + 8 * width, "num_seg": 2, "quality": 30, "shift": 0}
        | {"iv_transformation": [0] * 6, "data": ((frame / 255) ** 4).astype(np.float32)}
        | {"layer_segmentations": np.nan_to_num(rows, nan=np.finfo(np.float32).max).astype(np.float32)}
        for frame, track, rows in zip(frames, tracks, layers, strict=True)
    ]
    header = {"version": "HSF-OCT-103", "size_x": width, "n_bscans": count, "size_y": height, "distance": 0}
    header |= {"scale_x": UM["um_across"] / 1000, "scale_y": UM["um_down"] / 1000, "scan_position": eye}
    header |= {
        "size_x_slo": 2,
        "size_y_slo": 2,
        "scale_x_slo": 1,
        "scale_y_slo": 1,
        "localizer": np.zeros((2, 2), "u1"),
    }
    header |= dict.fromkeys(("id", "reference_id", "prog_id", "patient_id"), "Doe")
    header |= dict.fromkeys(("exam_time", "dob", "visit_date"), "1951-10-03")
    header |= dict.fromkeys(("grid_type", "grid_offset", "grid_type1", "grid_offset1"), 0)
    with pytest.MonkeyPatch.context() as patch:  # eyepy gives the whole number of the time as a float
        adapter = type(reader.IntDate)
        patch.setattr(adapter, "_encode", lambda *_: 0)
        Path(path).write_bytes(reader.vol_format.build(header | {"bscans": scans}))
    return Path(path)


def write_dicom(path, frames, tracks, eye="R", modality="OPT"):
    pydicom = pytest.importorskip("pydicom")

    def item(**fields):
        dataset = pydicom.Dataset()
        dataset.update(fields)
        return dataset

    measures = item(PixelSpacing=[round(UM["um_down"] / 1000, 8), round(UM["um_across"] / 1000, 8)])
    locations = [item(ReferenceCoordinates=(100 * track[:, ::-1]).ravel().tolist()) for track in tracks]
    file = item(Modality=modality, PatientName="Doe^Jane", PatientID="Doe", PatientBirthDate="19511003")
    file.update({"ImageLaterality": eye, "SOPClassUID": pydicom.uid.OphthalmicTomographyImageStorage})
    file.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[measures])]
    file.PerFrameFunctionalGroupsSequence = [item(OphthalmicFrameLocationSequence=[each]) for each in locations]
    file.set_pixel_data(np.array(frames, np.uint16) * 200, "MONOCHROME2", 16)
    file.save_as(path, enforce_file_format=True)
    return Path(path)
