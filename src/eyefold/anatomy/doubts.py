"""Decide whether a scan shows a disc, and list the reasons for which someone should look at its lines."""

import numpy as np

from eyefold.anatomy.cup import Cup, measure_cup
from eyefold.anatomy.finder import Sighting
from eyefold.core.scans import Lines, Spacing

SIDES = ("left", "right")
LEAST_CERTAINTY = 0.7
OPENING_UM = (800, 3000)
MOST_UNSURE = 0.2  # of the cup's area


def has_disc(seen: Sighting) -> bool:
    """Whether both ends of the membrane are more likely in the picture than not, and in the right order."""
    return bool(seen.presence.min() > 0.5 and seen.certainty.max() > 0.25 and seen.bmo[0, 0] < seen.bmo[1, 0])


def why_no_disc(seen: Sighting) -> str:
    if seen.layered < 0.15:
        return "No retina was found: this is no B-scan, or it is upside down."
    if seen.certainty.max() > LEAST_CERTAINTY:
        return "Only one end of Bruch's membrane was found."
    return "No opening in Bruch's membrane was found."


def completed(given: Lines, seen: Sighting, spacing: Spacing | None) -> Lines:
    """The given lines, with the network's where none was given, and every doubt about them."""
    if given.is_cup:
        return given
    ilm = seen.ilm if given.ilm is None else given.ilm
    if given.bmo is None and not has_disc(seen):
        return Lines(ilm, None, (why_no_disc(seen),))
    lines = Lines(ilm, seen.bmo if given.bmo is None else given.bmo)
    cup = measure_cup(lines, spacing)
    assert cup
    doubts = [*given.doubts, *_implausible(lines, cup, seen.box, spacing)]
    if given.bmo is None:
        unsure = [side for side, chance in zip(SIDES, seen.certainty, strict=True) if chance < LEAST_CERTAINTY]
        doubts += [f"The {side} end of Bruch's membrane is unclear." for side in unsure]
    if given.ilm is None:
        doubts += _faint_ilm(cup, seen, spacing)
    return Lines(lines.ilm, lines.bmo, tuple(doubts))


def _implausible(lines: Lines, cup: Cup, box: tuple[int, int, int, int], spacing: Spacing | None) -> list[str]:
    assert lines.ilm is not None and lines.bmo is not None
    (x, y), (left, right) = lines.ilm.T, lines.bmo[:, 0]
    over_disc = y[(x >= left) & (x <= right)]
    edge = 0.012 * box[3]
    holds = {
        "The ILM does not span the opening.": x.min() > left or x.max() < right,
        "The ILM leaves the picture over the disc.": (
            (over_disc < box[1] + edge) | (over_disc > box[1] + box[3] - 1 - edge)
        ).any(),
        "A BMO point lies above the ILM.": not all(_is_below(end, lines.ilm) for end in lines.bmo),
        "The rim points are the wrong way round.": cup.rim_points[0, 0] > cup.rim_points[1, 0] + 1,
        f"The opening is {cup.opening:.0f} µm wide, which is unlikely; check the scale.": (
            spacing and not OPENING_UM[0] < cup.opening < OPENING_UM[1]
        ),
    }
    return [text for text, is_so in holds.items() if is_so]


def _is_below(point: np.ndarray, line: np.ndarray) -> bool:
    """Whether the way straight up crosses the line an odd number of times."""
    crossed = (line[:-1, 0] <= point[0]) != (line[1:, 0] <= point[0])
    start, step = line[:-1][crossed], np.diff(line, axis=0)[crossed]
    return not crossed.any() or bool(
        (start[:, 1] + (point[0] - start[:, 0]) * step[:, 1] / step[:, 0] < point[1]).sum() % 2
    )


def _faint_ilm(cup: Cup, seen: Sighting, spacing: Spacing | None) -> list[str]:
    cell = np.array(seen.box[2:]) / seen.unsure.shape[::-1]
    first, last = np.sort((cup.rim_points[:, 0] - seen.box[0]) / cell[0]).astype(int)
    unsure = seen.unsure[:, max(first - 1, 0) : last + 2].sum() * cell.prod() * np.prod(spacing or 1)
    size = max(cup.area, 0.05 * cup.opening**2)  # in a disc with hardly a cup, a small error does no harm
    return ["The ILM is faint in the cup."] * bool(unsure > MOST_UNSURE * size)
