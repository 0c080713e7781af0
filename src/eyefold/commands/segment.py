"""`eyefold segment`: from B-scans of the optic nerve head to cup masks, rim widths and a page to review them."""

import json
import os
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from eyefold.anatomy.masks import draw_mask
from eyefold.commands import segment_tables as tables
from eyefold.commands.config import Config
from eyefold.commands.outputs import claimed_output, output_folder
from eyefold.commands.segment_cohort import STATUSES, USABLE, Entry, list_entries, one_scale, one_unit, tally
from eyefold.commands.segment_corrections import gather_corrections, keep_corrections
from eyefold.commands.segment_files import PICTURES, WORK, Job, segment_file
from eyefold.commands.segment_settings import MaskSettings, SegmentSettings
from eyefold.commands.terminal import progress_display, say
from eyefold.core.errors import EyefoldError, counted
from eyefold.core.validation import validated
from eyefold.readers.cohorts import ModelInput, existing
from eyefold.readers.folders import MASK_MANIFEST, SEGMENT_RECORD, SYNTHETIC_MARK
from eyefold.readers.scales import Scale, scale_words, tagged_png
from eyefold.readers.scan_lists import BMO_COLUMNS, ScanList, list_scans
from eyefold.readers.settings import DataSettings
from eyefold.report.review import Card, write_review
from eyefold.runs.files import write_bytes, write_json, write_table, write_text, writing
from eyefold.runs.folder import read_finished

MOST_PROBLEMS = 10
Item = TypeVar("Item")
Result = TypeVar("Result")


def main(config: Config) -> pd.DataFrame:
    data, settings = validated(DataSettings, config["data"], "data"), validated(SegmentSettings, config)
    out, path = output_folder(config, "segment"), existing(data.path, "data.path")
    if out.resolve().is_relative_to(path.resolve()):
        raise EyefoldError(f"out={out} lies inside data.path, where its masks would pass for scans.\nChoose another.")
    mask, unit = _model_canvas(config["run"]) if config["run"] else (settings.mask, None)
    scans = list_scans(path, data)
    jobs, corrections = _jobs(scans, settings), gather_corrections(out, config["corrections"])
    say(*scans.table.notes)
    with claimed_output(out, "segment"), _one_thread_each():
        keep_corrections(out, corrections)
        outcomes = _in_parallel(
            partial(segment_file, settings=settings, out=out), jobs, settings.workers, "Finding lines"
        )
        entries, notes = list_entries(scans, outcomes, corrections, settings)
        unit = one_unit(entries, unit)
        scale = one_scale(entries, mask, unit), unit
        usable = [entry for entry in entries if entry.status in USABLE]
        _in_parallel(partial(_write_mask, out=out, mask=mask, scale=scale), usable, settings.workers, "Drawing masks")
        measurements = tables.scan_table(entries, unit)
        write_table(out / "measurements.csv", measurements)
        write_table(out / "eye_measurements.csv", tables.eye_table(entries, scans, unit))
        write_table(out / MASK_MANIFEST, tables.mask_table(entries, scans))
        write_text(out / "outlines.jsonl", tables.outlines(entries))
        page = _write_page(entries, out, mask, scale, scans.folder / SYNTHETIC_MARK)
        kept = {out / tables.mask_name(entry) for entry in usable} | {outcome.stored for outcome in outcomes}
        _remove_stale(out, kept | {out / PICTURES / entry.scan.picture for entry in entries if entry.scan})
    if resumed := sum(outcome.resumed for outcome in outcomes):
        notes.append(f"The lines of {counted(resumed, 'file')} were known already.")
    if unmatched := len(corrections.keys() - {entry.scan.key for entry in entries if entry.scan}):
        notes.append(f"Kept, but not applied: {counted(unmatched, 'correction')} of scans that changed or are gone.")
    _summarise(entries, notes, scale, out, page)
    return measurements


def _model_canvas(run: str) -> tuple[MaskSettings, str]:
    canvas = validated(ModelInput, read_finished(Path(run).expanduser())["input"], "input").canvas
    if canvas is None or canvas.kind != "mask" or canvas.scale is None:
        raise EyefoldError(f"The run in {run} was not trained on masks of a known scale.\nLeave run= out.")
    return MaskSettings(canvas.width, canvas.height, canvas.scale[0]), canvas.scale[1]


def _jobs(scans: ScanList, settings: SegmentSettings) -> list[Job]:
    sizes = {
        name: scans.numbers(name, positive=True).fillna(getattr(settings.scan, name) or 0)
        for name in ("um_across", "um_down", "um_between")
    }
    if (lopsided := (sizes["um_across"] > 0) != (sizes["um_down"] > 0)).any():
        raise EyefoldError(
            f"{scans.table.at(lopsided.idxmax())}: only one of um_across and um_down is given.\nGive both."
        )
    scans.numbers("angle")  # so that a bad cell stops the run now, and not after the work
    tracings = {
        kind: scans.tracings(source, f"tracing.{kind}")
        for kind in ("labels", "ilm", "membrane", "cup")
        if (source := getattr(settings.tracing, kind))
    }
    points = np.full((len(scans.rows), 4), np.nan)
    if settings.tracing.bmo_columns:
        points = np.column_stack(
            [scans.numbers(scans.table.column(name, "tracing.bmo_columns")) for name in BMO_COLUMNS]
        )
    return [
        Job(
            scans.path(item),
            (float(across), float(down)) if across else None,
            float(between) or None,
            {kind: path for kind, paths in tracings.items() if (path := paths[place])},
            None if np.isnan(points[place]).all() else tuple(points[place].tolist()),
        )
        for place, (item, across, down, between) in enumerate(zip(scans.rows["item"], *sizes.values(), strict=True))
    ]


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """The files are spread over the cores, so the libraries must not be. Their warnings may quote a header."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        cv2.setNumThreads(threads)


def _in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int | None, doing: str
) -> list[Result]:
    """Only a few items are queued at a time, so that an interrupt is prompt."""
    workers = workers or os.cpu_count() or 1
    results: list[Result] = []
    queued: deque[Future[Result]] = deque()
    with progress_display() as progress, ThreadPoolExecutor(workers) as pool:
        for place, item in enumerate(items, 1):
            queued.append(pool.submit(work, item))
            while len(queued) > (2 * workers if place < len(items) else 0):
                results.append(queued.popleft().result())
                progress(len(results) / len(items), doing)
    return results


def _write_mask(entry: Entry, out: Path, mask: MaskSettings, scale: Scale) -> None:
    assert entry.cup
    path = out / tables.mask_name(entry)
    content = tagged_png(draw_mask(entry.cup.outline, mask.height, mask.width, scale[0]), scale)
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)


def _write_page(entries: list[Entry], out: Path, mask: MaskSettings, scale: Scale, synthetic_mark: Path) -> Path:
    # The browser keeps edits under this name, which a rerun or a move of the folder must not change.
    review = uuid.uuid4().hex
    with suppress(OSError, ValueError, KeyError, TypeError):
        review = str(json.loads((out / SEGMENT_RECORD).read_bytes())["review"])
    canvas = {"width": mask.width, "height": mask.height, "scale": scale[0], "unit": scale[1]}
    write_json(out / SEGMENT_RECORD, {"review": review, "mask": canvas})
    (out / SYNTHETIC_MARK).unlink(missing_ok=True)
    if synthetic_mark.exists():
        write_bytes(out / SYNTHETIC_MARK, synthetic_mark.read_bytes())
    cards = [
        Card(entry.item, entry.status, entry.reasons, entry.found, vars(entry.correction) if entry.correction else None)
        for entry in sorted(entries, key=lambda entry: STATUSES.index(entry.status))
    ]
    return write_review(cards, out / "review.html", review, PICTURES, synthetic=synthetic_mark.exists())


def _remove_stale(out: Path, kept: set[Path | None]) -> None:
    """Only files that are named as this command names its own."""
    with writing(out):
        for pattern in (
            f"{tables.MASKS}/*-{'[0-9a-f]' * 8}.png",
            f"{PICTURES}/{'[0-9a-f]' * 20}-*.jpg",
            f"{WORK}/*.json",
        ):
            for path in set(out.glob(pattern)) - kept:
                path.unlink()


def _summarise(entries: list[Entry], notes: list[str], scale: Scale, out: Path, page: Path) -> None:
    problems = [
        entry.reasons[0] if Path(entry.item).name in entry.reasons[0] else f"{entry.item}: {entry.reasons[0]}"
        for entry in entries
        if entry.status in ("failed", "cut_off")
    ]
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS:] = [f"… and {len(problems) - MOST_PROBLEMS:,} more, in measurements.csv."]
    if all(entry.status == "failed" for entry in entries):
        raise EyefoldError("\n".join(["No scan could be measured.", *problems]))
    usable = [entry for entry in entries if entry.status in USABLE]
    if scale[1] == "px":
        notes.append(
            "The scans have no scale, so all measures are in pixels, which are seldom square. "
            "scan.um_across and scan.um_down give µm."
        )
        sizes = np.array([entry.scan.box[2:] for entry in usable if entry.scan] or [(1, 1)])
        if (sizes.max(axis=0) > 1.05 * sizes.min(axis=0)).any():
            notes.append(
                "They differ in size, so their pixels may too. The columns um_across and um_down would even them."
            )
    if not all(entry.patient for entry in usable):
        notes.append(
            "Some scans name no patient, which `train` needs: use data.filename, patient folders or a manifest."
        )
    say(
        *problems,
        *notes,
        f"{counted(len(entries), 'scan')}: {tally(entries)}.",
        f"{counted(len(usable), 'mask')} at {scale_words(scale)}: {out / MASK_MANIFEST}" if usable else "No masks.",
        f"Review: {page}",
    )
