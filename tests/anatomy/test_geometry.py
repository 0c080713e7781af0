import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyefold.anatomy.cup import cup_in_pixels, measure_cup
from eyefold.anatomy.curves import upper_surface
from eyefold.anatomy.masks import draw_mask, fill, least_scale, shared_scale
from eyefold.anatomy.radial import Star, track_angles
from eyefold.core.scans import Lines

# In µm. The walls are at 45°, and the BMO points lie 100√2 from them, opposite (∓400, 100).
FUNNEL = np.array([[-2000, 0], [-500, 0], [0, 500], [500, 0], [2000, 0]], float)
ENDS = np.array([[-500, 200], [500, 200]], float)
spacings = st.tuples(st.floats(2, 30), st.floats(1, 10))


def turned(points, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, sin], [-sin, cos]])


def flask(radius=400, neck=30):
    """A round cup that is wider than its mouth, with BMO points that face the lips."""
    angles = np.radians(np.linspace(180 + neck, -neck, 4000))
    bowl = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    ilm = np.vstack([[-2000, bowl[0, 1]], bowl, [2000, bowl[0, 1]]])
    return Lines(ilm, bowl[[0, -1]])


@given(spacings, st.floats(-30, 30), st.floats(0, 900))
def test_a_funnel_has_its_known_measures_at_any_spacing_tilt_and_place(spacing, degrees, shift):
    ilm, ends = ((turned(points, degrees) + shift) / spacing for points in (FUNNEL, ENDS))
    cup = measure_cup(Lines(ilm, ends), spacing)
    assert cup.rim_widths == pytest.approx([100 * np.sqrt(2)] * 2)
    assert (cup.area, cup.depth, cup.width, cup.opening) == pytest.approx((400 * 400, 400, 800, 1000))
    assert cup.rim_points * spacing == pytest.approx(
        turned(np.array([[-400, 100], [400, 100]]), degrees) + shift, abs=1e-6
    )
    assert cup_in_pixels(cup, spacing)[1] == pytest.approx(ilm[2], abs=1e-6)


def test_the_space_under_an_overhang_belongs_to_the_cup():
    cup = measure_cup(flask(), None)
    cap = 400**2 / 2 * (np.radians(120) - np.sin(np.radians(120)))
    assert (cup.area, cup.depth, cup.width) == pytest.approx((np.pi * 400**2 - cap, 600, 400 * np.sqrt(3)), rel=1e-4)
    mask = draw_mask(cup.outline, 197, 383, 6)
    assert mask.sum(axis=1).max() == pytest.approx(800 / 6, abs=1.5)
    assert mask[15].sum() < 0.9 * mask.sum(axis=1).max()


def test_tissue_above_the_chord_is_no_cup():
    dome = measure_cup(Lines(FUNNEL * [1, -1], ENDS + np.array([[-100, 0], [100, 0]])), None)
    assert (dome.area, dome.depth, dome.width) == (0, 0, 0)
    assert not draw_mask(dome.outline, 197, 383, 6).any()
    wave = np.array([[-900, 0], [-400, 0], [-200, 100], [0, 0], [200, -300], [400, 0], [900, 0]], float)
    cup = measure_cup(Lines(wave, np.array([[-700.0, 50], [700, 50]])), None)
    assert (cup.area, cup.depth, cup.width) == pytest.approx((400 * 100 / 2, 100, 400))


@given(st.floats(150, 1500), st.floats(1, 50), st.integers(60, 250), st.integers(60, 400))
def test_a_mask_keeps_the_whole_area_and_touches_no_edge(radius, neck, height, width):
    cup = measure_cup(flask(radius, neck), None)
    scale = shared_scale([least_scale(cup.outline, height, width)], "µm")
    mask = draw_mask(cup.outline, height, width, scale)
    assert mask.sum() * scale**2 == pytest.approx(cup.area, rel=0.01)
    assert not (mask[[0, -1]].any() or mask[:, [0, -1]].any())


def test_filling_takes_exactly_the_pixels_whose_centres_are_inside():
    from matplotlib.path import Path

    polygon = np.random.default_rng(0).uniform(-5, 45, (3, 2))
    centres = np.indices((30, 40))[::-1].reshape(2, -1).T
    assert (fill(polygon, 30, 40).ravel() == Path(polygon).contains_points(centres)).all()


def test_a_region_s_surface_follows_an_overhang_and_ignores_floaters_and_holes():
    tissue = np.zeros((100, 200), bool)
    tissue[30:] = True
    tissue[30:80, 90:110] = tissue[50:80, 60:140] = tissue[90:95, 10:20] = False
    expected = tissue.copy()
    expected[90:] = tissue[5:10, 50:60] = True
    line = upper_surface(tissue)
    assert (fill(np.vstack([line, [[200, 100], [-1, 100]]]), 100, 200) != expected).sum() <= 8


def star(count=24, centre=(0, 0), radius=800):
    """Scans through a round opening, and the direction from its centre to each BMO point."""
    angles = 90 - 180 * np.arange(count) / count
    ways = np.exp(1j * np.radians(angles))
    offset = complex(*centre) / ways
    reaches = offset.real[:, None] + np.outer(np.sqrt(radius**2 - offset.imag**2), [-1, 1])
    return Star(angles, reaches), np.degrees(np.angle(reaches * ways[:, None] - complex(*centre))) % 360


@given(st.sampled_from([6, 12, 24]), st.floats(-100, 100), st.floats(-100, 100))
def test_the_opening_s_area_does_not_depend_on_where_the_scans_cross(count, x, y):
    assert star(count, (x, y))[0].area() == pytest.approx(np.pi * 800**2, rel=1e-3)


@pytest.mark.parametrize(
    ("degrees", "right_eye", "left_eye"),
    [(180, "t", "n"), (0, "n", "t"), (110, "ts", "ns"), (70, "ns", "ts"), (250, "ti", "ni"), (290, "ni", "ti")],
)
def test_a_notch_falls_in_mirrored_sectors_in_fellow_eyes(degrees, right_eye, left_eye):
    scans, directions = star(centre=(60, -40))
    widths = np.where(np.abs((directions - degrees + 180) % 360 - 180) < 6, 100.0, 300.0)
    for eye, sector in (("OD", right_eye), ("OS", left_eye)):
        means = scans.rim_widths(widths, eye)
        assert {name for name, mean in means.items() if mean < 299.9} == {"g", sector}
        shares = {"t": 90, "ts": 40, "ns": 40, "n": 110, "ni": 40, "ti": 40}
        assert means["g"] == pytest.approx(sum(means[name] * share for name, share in shares.items()) / 360)
    assert np.isnan(scans.rim_widths(widths, "")["t"])


def test_no_mean_is_given_across_missing_scans():
    scans = star()[0]
    half = Star(scans.angles[4:21], scans.reaches[4:21])  # none within 25° of the vertical
    means = half.rim_widths(np.full((17, 2), 250.0), "OD")
    assert [name for name, mean in means.items() if not np.isnan(mean)] == ["t", "n"]
    assert np.isnan(half.area())


def test_a_bmo_point_off_the_ring_is_an_outlier():
    scans = star(centre=(150, 0))[0]
    scans.reaches[7, 1] += 150
    assert np.flatnonzero(scans.outliers()).tolist() == [7]


def test_only_tracks_that_cross_get_angles():
    crossing = np.array([[[0, 1], [0, -1]], [[-1, 0], [1, 0]], [[np.nan] * 2] * 2])
    assert track_angles(crossing) == pytest.approx([90, 0, np.nan], nan_ok=True)
    assert np.isnan(track_angles(np.array([[[-1.0, y], [1, y]] for y in (0, 0.2, 0.4)]))).all()
