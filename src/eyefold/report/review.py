"""Write the offline page on which a person checks and corrects the lines of each scan."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from eyefold.core.scans import Scan
from eyefold.runs.files import write_text

WIDEST_PREVIEW = 1536


@dataclass(frozen=True)
class Card:
    item: str
    status: str
    reasons: tuple[str, ...]
    scan: Scan | None  # as it was found; None if the file could not be read
    correction: dict[str, Any] | None


def preview(pixels: np.ndarray) -> bytes:
    """A scan as a JPEG file for the page. A dim one is brightened."""
    shrink, gain = min(WIDEST_PREVIEW / max(pixels.shape), 1), 220 / np.percentile(pixels[::9, ::9], 97).clip(70, 220)
    small = cv2.convertScaleAbs(
        cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), alpha=gain
    )
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def write_review(cards: list[Card], path: Path, name: str, pictures: str, *, synthetic: bool) -> Path:
    """The pictures stay files in the folder `pictures`, and load as they come into view."""

    def facts(card: Card) -> dict[str, Any]:
        plain = {"item": card.item, "status": card.status, "reasons": card.reasons, "applied": card.correction}
        if (scan := card.scan) is None:
            return plain
        points = {"ilm": scan.lines.ilm, "bmo": scan.lines.bmo}
        return (
            plain
            | {"key": scan.key, "picture": f"{pictures}/{scan.picture}", "box": scan.box, "spacing": scan.spacing}
            | {"isCup": scan.lines.is_cup, "doubts": scan.lines.doubts}
            | {line: None if each is None else each.tolist() for line, each in points.items()}
        )

    environment = jinja2.Environment(loader=jinja2.PackageLoader("eyefold.report", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = files("eyefold.report").joinpath("review.js").read_text("utf-8")
    template = environment.get_template("review.html.jinja")
    write_text(path, template.render(scans=map(facts, cards), name=name, script=script, synthetic=synthetic))
    return path
