"""Generated B-scans whose lines are known. They train the line finder and feed the tests; no real scan goes in.

Lengths are in µm and y points down. Ranges are wider than in life, so that real scans fall inside them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

Random = np.random.Generator
TAPERS = (200, 900), (60, 350)  # over how far the inner and the outer layers thin out towards the disc


@dataclass(frozen=True)
class SyntheticScan:
    pixels: np.ndarray  # float32 (height, width), from about 0 to 1
    tissue: np.ndarray  # float32 (height, width): the share of each pixel that lies below the ILM
    membrane: np.ndarray  # (width,) the row of Bruch's membrane; NaN in its opening
    bmo: np.ndarray  # (2, 2) x and y of its left and right end, in pixels; NaN without a disc
    um_per_pixel: tuple[float, float]

    def as_saved(self) -> np.ndarray:
        """8-bit pixels, with room above the usual brightest tissue."""
        return (220 * self.pixels).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class _Eye:
    """Curves over the columns."""

    x: np.ndarray
    membrane: np.ndarray  # continued straight across the opening
    surface: np.ndarray
    outside: np.ndarray  # how far a column is from the opening; negative within it
    side: np.ndarray  # 0 left of the disc's centre, 1 right of it
    layers: np.ndarray  # the thickness of the layered retina, as a share of the usual
    ends: np.ndarray  # (2, 2)


def synthetic_scan(
    random: Random, shape: tuple[int, int] = (496, 768), *, disc: bool = True, hard: bool = False, hooked: bool = False
) -> SyntheticScan:
    """A section through a disc, or else through the macula or around a disc.

    A `hard` one may have any field of view, run off the picture, and be faint and noisy. A bright band that runs down
    from the opening may be the membrane or border tissue: if `hooked` it is more often the first, and else the second.
    """
    width = random.choice([random.uniform(3800, 6500), random.uniform(2600, 10500)]) if hard else 4500.0
    depth = random.choice([random.uniform(1300, 2100), random.uniform(1000, 3200)]) if hard else 1900.0
    spacing = np.array([width / shape[1], depth / shape[0]])
    x = ((np.arange(shape[1]) + 0.5) * spacing[0]).astype(np.float32)
    eye = _disc(random, x, width, hard, hooked) if disc else _plain_retina(random, x, width)
    highest, lowest = np.quantile(eye.surface, 0.15), max(eye.surface.max(), eye.membrane.max()) + 150
    room = depth - (lowest - highest)
    top = highest - max(room, 100) * (random.uniform(0, 1.05) if hard else random.uniform(0.45, 0.7))
    y = (top + (np.arange(shape[0]) + 0.5) * spacing[1]).astype(np.float32)[:, None]
    tissue, vessels = _tissue(random, eye, y, spacing, hard)
    signal = _reflectivity(random, eye, y, tissue, spacing[1], hooked) * _light(random, eye, y, tissue, vessels, hard)
    signal = signal * tissue + _vitreous(random, eye, y) * (1 - tissue)
    rows = np.where(eye.outside > 0, (eye.membrane - top) / spacing[1] - 0.5, np.nan)
    bmo = (eye.ends - [0, top]) / spacing - 0.5
    return SyntheticScan(_detected(random, signal, hard), tissue, rows, bmo, (spacing[0], spacing[1]))


def _step(values: np.ndarray) -> np.ndarray:
    return np.clip(values.astype(np.float32) + 0.5, 0, 1)


def _ease(values: np.ndarray) -> np.ndarray:
    share = np.clip(values, 0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


def _bell(values: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(np.square(values.astype(np.float32)), 30))


def _smoothed(curve: np.ndarray, columns: float) -> np.ndarray:
    return cv2.GaussianBlur(curve[None], (0, 0), columns, borderType=cv2.BORDER_REPLICATE)[0]


def _waves(random: Random, x: np.ndarray, length: float) -> np.ndarray:
    """Smooth noise of unit size along the columns."""
    knots = random.standard_normal((1, int(np.ptp(x) / length) + 2), np.float32)
    return cv2.resize(knots, (len(x), 1), interpolation=cv2.INTER_CUBIC)[0]


def _blotches(random: Random, x: np.ndarray, y: np.ndarray, across: float, down: float) -> np.ndarray:
    knots = random.standard_normal((int(np.ptp(y) / down) + 2, int(np.ptp(x) / across) + 2), np.float32)
    return cv2.resize(knots, (len(x), len(y)), interpolation=cv2.INTER_CUBIC)


def _disc(random: Random, x: np.ndarray, width: float, hard: bool, hooked: bool) -> _Eye:
    uniform, radius = random.uniform, random.uniform(600, 1120)
    centre = width * (0.5 + random.normal(0, random.choice([0.04, 0.08, 0.2], p=[0.45, 0.45, 0.1]) if hard else 0.02))
    side, outside = (x > centre).astype(int), np.abs(x - centre) - radius
    away, across = np.maximum(outside, 0), np.clip((x - centre) / (2 * radius) + 0.5, 0, 1)
    tilt = random.normal(0, 0.09 if hard else 0.04)
    slope = uniform(-0.05, 0.22 if hard else 0.1) * uniform(0.2, 1) + random.normal(0, 0.035, 2)
    bend = uniform(-40, 260 if hard else 80, 2) * uniform(0, 1) ** 1.5
    rise = slope[side] * away + bend[side] * (1 - np.exp(-away / uniform(120, 700, 2)[side]))
    hooks = uniform(0, 130 if hooked else 100, 2) * (uniform(size=2) < (0.25 if hooked else 0.05) * hard)
    rise += hooks[side] * (1 - np.exp(-away / uniform(50, 160)))
    rise += random.normal(0, 1e-5) * away**2 + uniform(0, 6) * _waves(random, x, 500) * _ease(away / 300)
    offset = random.normal(0, 40)
    membrane = tilt * (x - centre) + offset * (2 * across - 1) - rise
    ends = np.array([[centre + sign * radius, sign * (tilt * radius + offset)] for sign in (-1, 1)])

    layers = uniform(0.75, 1.2) * uniform(0.9, 1.1, 2)[side]
    health = uniform(0, 1)
    fibres = uniform(15, 60) + health * uniform(0, 200, 2)[side] * np.exp(-away / uniform(700, 2500))
    thickness = 235 * layers + fibres
    at_end = np.clip(80 + 380 * health + random.normal(0, 70, 2), 45, None)
    near = np.exp(-((away / uniform(200, 800, 2)[side]) ** uniform(1, 2)))
    rim = membrane - (1 - near) * thickness - near * (at_end[0] + (at_end[1] - at_end[0]) * _ease(across))
    rim = _smoothed(rim, 70 * len(x) / width)
    starts = uniform(-350, 250, 2) + health * uniform(0, 450, 2)
    walls = np.exp(uniform(np.log(200), np.log(1400), 2))
    starts = np.minimum(np.maximum(starts, -0.4 * walls), 1.1 * radius - 0.6 * walls)
    cup = _ease((x - ends[0, 0] - starts[0]) / walls[0]) * _ease((ends[1, 0] - starts[1] - x) / walls[1])
    floor = uniform(-50, 900 if hard else 550) - health * uniform(0, 350) * hard + 100 * (not hard)
    floor = -at_end.mean() + uniform(-200, 150) if hard and uniform() < 0.12 else floor
    bowl = uniform(0, 350) * ((x - centre) / radius - random.normal(0, 0.25)) ** 2 * (floor > 0)
    surface = rim + cup * (tilt * (x - centre) + floor - np.minimum(bowl, max(floor, 0) + 100) - rim)
    # The fibres bend round each end of the membrane, and keep their distance from it.
    clearance = (at_end * uniform(0.35, 0.85, 2))[side]
    arc = np.sqrt(np.maximum(clearance**2 - np.minimum(outside, 0) ** 2, 0))
    surface = np.minimum(surface, membrane - arc + uniform(3, 12) * np.maximum(-outside - clearance, 0))
    surface = _smoothed(surface, uniform(15, 70) * len(x) / width)
    surface += _waves(random, x, uniform(120, 350)) * (uniform(0, 35) * _ease(-outside / 300 + 0.5) + uniform(0, 5))
    surface = np.minimum(surface, membrane - 35 + uniform(3, 12) * np.maximum(-outside, 0))
    return _Eye(x, membrane, surface, outside, side, layers, ends)


def _plain_retina(random: Random, x: np.ndarray, width: float) -> _Eye:
    uniform = random.uniform
    layers = uniform(0.75, 1.25) * (1 + 0.05 * _waves(random, x, 1500))
    membrane = random.normal(0, 0.06) * x + uniform(-25e-6, 10e-6) * (x - width * uniform(0.3, 0.7)) ** 2
    fibres = uniform(15, 100) * np.exp(0.5 * _waves(random, x, 900))
    if uniform() < 0.5:  # a circle around the disc, unrolled
        membrane = uniform(0, 220) * np.sin(2 * np.pi * (x / width * uniform(0.8, 2.2) + uniform()))
    else:
        pit = (x - width * uniform(0.3, 0.7)) / uniform(250, 650)
        layers = layers * (1 + uniform(0, 0.3) * _bell(pit / 3) - uniform(0.1, 0.65) * _bell(pit))
        fibres = 0.5 * fibres * (1 - _bell(pit / 2.5)) + 5
    far, ends = np.full(len(x), 1e4), np.full((2, 2), np.nan)
    return _Eye(x, membrane, membrane - 235 * layers - fibres, far, (x > width / 2).astype(int), layers, ends)


def _tissue(
    random: Random, eye: _Eye, y: np.ndarray, spacing: np.ndarray, hard: bool
) -> tuple[np.ndarray, list[tuple[float, float, float]]]:
    """What lies below the ILM, and the centre and radius of each vessel. Vessels and leaning walls overhang."""
    uniform = random.uniform
    lean = _blotches(random, eye.x, y, 900, 330) * uniform(0, 60) * _ease(-eye.outside / 250)
    surface = np.interp(eye.x + lean, eye.x, eye.surface)
    steepness = np.hypot(np.gradient(surface, axis=1), spacing[1])
    tissue, vessels = _step((y - surface) / steepness), []
    within = np.flatnonzero(eye.outside < 150)
    for number in range(random.integers(0, 9 if hard else 4)):
        in_disc = number % 2 and len(within)
        column, radius = random.choice(within if in_disc else len(eye.x)), uniform(25, 110 if in_disc else 65)
        centre = eye.x[column], eye.surface[column] + radius * uniform(-0.7 if in_disc else 0.6, 1.6)
        distance = np.hypot((eye.x - centre[0]) / uniform(1, 1.5), y - centre[1])
        tissue = np.maximum(tissue, _step((radius - distance) / spacing.mean()))
        vessels.append((*centre, radius))
    return tissue, vessels


def _reflectivity(
    random: Random, eye: _Eye, y: np.ndarray, tissue: np.ndarray, row_um: float, hooked: bool
) -> np.ndarray:
    uniform, x, side, outside = random.uniform, eye.x, eye.side, eye.outside
    height = (eye.membrane - y).astype(np.float32)
    buried = np.cumsum(tissue, axis=0) * np.float32(row_um)
    fibres, plexiform, nuclear = uniform(0.55, 1), uniform(0.45, 0.72), uniform(0.15, 0.42)
    # In the disc, the light fades with depth, in streaks, and the lamina cribrosa shines through a thin floor.
    reach = uniform(150, 650) * np.exp(uniform(0.1, 0.45) * _waves(random, x, uniform(50, 250)))
    nerve = uniform(0.45, 0.85) + uniform(0, 0.12) * _blotches(random, x, y, uniform(60, 300), uniform(80, 300))
    lamina = _ease((eye.surface - eye.surface.max()) / uniform(80, 350) + 1.2) * _ease(-outside / 200)
    nerve += uniform(0, 0.55) * lamina * _bell((buried - uniform(30, 220)) / uniform(80, 260))
    nerve *= np.exp(-((buried / (reach * (1 + uniform(0, 0.6) * _ease(outside / 300 + 1)))) ** uniform(1.2, 2.5)))
    inward = _ease((uniform(-100, 500, 2)[side] - outside) / 400)
    inward = np.maximum(inward, _ease((uniform(40, 200) - height) / 200 + 0.4) * _ease(1 - outside / 250))
    inward = np.maximum(inward, _ease(-height / 60))
    picture = nerve * inward + fibres * (1 - inward) * (1 + 0.08 * _waves(random, x, 250))

    # The layers end at, or short of, the opening: between lies bare membrane (peripapillary atrophy).
    bare = (uniform(0, 450, 2) * (uniform(size=2) < 0.35))[side]
    room = np.clip(eye.membrane - eye.surface - 12, 0, None)
    inner, outer = (np.sqrt(_ease((outside - 0.6 * bare + 20) / uniform(*span, 2)[side])) for span in TAPERS)
    stack = np.minimum(235 * eye.layers * (0.5 * inner + 0.5 * outer), room)
    levels = (plexiform - uniform(0, 0.2), plexiform, nuclear + uniform(0, 0.15), plexiform - uniform(0, 0.1), nuclear)
    clear = _ease((outside - 0.6 * bare) / uniform(40, 350, 2)[side])
    for top, level in zip(np.array([1, 0.88, 0.74, 0.62, 0.52]) + random.normal(0, 0.025, 5), levels, strict=True):
        picture += (level - picture) * _step((top * stack - height) / (1.3 * row_um)) * clear

    choroid = uniform(70, 300) * (0.25 + 0.75 * _ease(outside / uniform(150, 900, 2)[side]))
    pores = uniform(0.05, 0.2) * _blotches(random, x, y, uniform(40, 130), uniform(25, 70))
    deep = np.maximum(-height, 0)
    below = uniform(0.45, 0.85) + pores * _step((choroid - deep) / 40) * _step((deep - 25) / 20)
    below *= np.exp(-((deep / (uniform(70, 420) * np.exp(0.2 * _waves(random, x, 600)))) ** uniform(1, 2)))
    # More light passes bare membrane, and lights up the sclera.
    unshaded = _step((bare - outside) / 50) * (bare > 0) * (1 + 0.3 * _waves(random, x, 60))
    below += uniform(0, 0.6) * unshaded * _bell((deep - 50) / uniform(60, 220))
    lean = (uniform(-0.7, 0.7, 2) if hooked else uniform(-0.6, 1.4, 2))[side] * np.minimum(deep, 300)
    ledges = uniform(0, 200 if hooked else 350, 2) * (uniform(size=2) < (0.4 if hooked else 0.5))
    edge = outside + np.minimum(lean, ledges[side])
    shade = 1 - uniform(0, 0.7, 2)[side] * _bell(outside / uniform(100, 400)) * _ease(deep / 100) * (1 - unshaded)
    picture += (below * shade - picture) * _step(-height / row_um) * _step(edge / 40)
    # The border tissue runs down from the end of the membrane, and can pass for more of it.
    border = _bell((outside + lean) / uniform(20, 55 if hooked else 70)) * _step(-height / 20)
    border *= _bell(deep / (uniform(80, 330) if hooked else uniform(100, 400)))
    if hooked:
        picture += (uniform(0, 0.55, 2) * (uniform(size=2) < 0.45))[side] * border
    else:
        border *= 1 + uniform(0, 0.3) * _blotches(random, x, y, 70, 50)
        picture += (uniform(0.2, 1, 2) * (uniform(size=2) < 0.6))[side] * np.maximum(1.2 - picture, 0) * border
        mottling = uniform(0, 0.2) * _blotches(random, x, y, uniform(40, 110), uniform(30, 90))
        picture *= 1 + mottling * _ease(-outside / 150)

    pigment, thick = uniform(0.85, 1.2) + 0.06 * _waves(random, x, 150), max(uniform(11, 21), 0.75 * row_um)
    present = _step(outside / 25) * (1 - uniform(0, 0.35, 2)[side] * _bell(outside / uniform(50, 300)))
    cells = _step((outside - bare) / 50)
    drusen = np.maximum(_waves(random, x, 130) - 1.5, 0) * 60 * (uniform() < 0.2)
    band = _bell((height - (3 + 6 * cells) - drusen) / (thick * (0.7 + 0.3 * cells)))
    picture += np.maximum(pigment - picture, 0.1) * band * present * (1 - uniform(0, 0.5) * (1 - cells))
    receptors = _ease((outside - bare - uniform(0, 120, 2)[side]) / uniform(60, 400))
    ellipsoid = _bell((height - 15 - uniform(25, 48) * receptors - drusen) / max(uniform(7, 13), 0.6 * row_um))
    return picture + np.maximum(uniform(0.5, 1.05) - picture, 0) * ellipsoid * np.sqrt(receptors)


def _light(
    random: Random, eye: _Eye, y: np.ndarray, tissue: np.ndarray, vessels: list[tuple[float, float, float]], hard: bool
) -> np.ndarray:
    """The share of light that comes back: less under vessels, from steep walls, and far from the focus."""
    uniform = random.uniform
    steep = _smoothed(np.abs(np.gradient(eye.surface, eye.x)), uniform(15, 130) / (eye.x[1] - eye.x[0]))
    dimmed = (uniform(0, 0.95, 2) * (1 if hard else 0.4))[eye.side] * _ease(steep / uniform(0.6, 3))
    is_nerve = np.maximum(_step(-eye.outside / 40), _step((eye.membrane - y - 40) / 40))
    light = (1 - dimmed.astype(np.float32) * is_nerve) * np.exp(
        (0.16 if hard else 0.05) * uniform() * _waves(random, eye.x, uniform(600, 2500))
    )
    light = light * (1 + uniform(-0.45, 0.25) * hard * (y - eye.membrane.mean()) / 900).clip(0.3, 1.3)
    for x, level, radius in vessels:
        shadow = _step((radius * uniform(0.7, 1.2) - np.abs(eye.x - x)) / 30)
        light = light * (1 - uniform(0.2, 0.95) * shadow * _ease((y - level) / (radius * uniform(1, 4))))
    if hard and uniform() < 0.6:  # the inner retina on one side is barely above the noise
        aslant = _ease((eye.x / eye.x[-1] - 0.5) * random.choice([-4, 4]) + uniform(0.3, 1.5))
        light = light * (1 - uniform(0, 0.55) * aslant * _step((eye.membrane - y - 60) / 40))
    skin = tissue * (np.cumsum(tissue, axis=0) * (y[1] - y[0]) < uniform(15, 40))
    return (light * (1 + uniform(0, 0.35) * skin)).astype(np.float32)


def _vitreous(random: Random, eye: _Eye, y: np.ndarray) -> np.ndarray:
    """Haze, floaters and a detached hyaloid face: bright things that are not the ILM."""
    uniform = random.uniform
    haze = uniform(0, 0.2) * uniform() * _ease(_blotches(random, eye.x, y, 1200, 500))
    if uniform() < 0.4:
        face = np.minimum(eye.surface, eye.membrane - uniform(100, 400))
        face = face - np.maximum(uniform(0, 110) + 50 * _waves(random, eye.x, 1200), 0)
        haze += uniform(0.05, 0.4) * _bell((y - face) / uniform(7, 16)) * _ease(_waves(random, eye.x, 900) + 0.6)
    if uniform() < 0.3:
        haze += uniform(0.2, 0.6) * np.clip(_blotches(random, eye.x, y, 90, 40) - 2.5, 0, 1)
    return haze


def _detected(random: Random, signal: np.ndarray, hard: bool) -> np.ndarray:
    """The logarithmic picture of a signal over a noise floor, with speckle."""
    uniform = random.uniform
    floor = uniform(0.02, 0.38 if hard else 0.15)
    picture = np.logaddexp(signal.astype(np.float32) * 14, np.float32(floor * 14)) / 14 - floor
    grain = random.standard_normal(signal.shape, np.float32)
    noise = cv2.GaussianBlur(grain, (0, 0), uniform(0.2, 0.75), sigmaY=uniform(0.2, 0.6))
    strength = uniform(0.012, random.choice([0.07, 0.14])) if hard else 0.05
    picture += noise * (strength / noise.std()) * (1 + uniform(-0.7, 0.7) * np.clip(2 * picture, 0, 1))
    return (picture + strength).astype(np.float32)
