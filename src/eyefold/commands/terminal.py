"""What the terminal shows: one progress display, then the result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from eyefold.core.findings import Findings

SECONDS_BETWEEN_LINES = 60


def say(*lines: str) -> None:
    for line in lines:
        print(line, flush=True)


def show(findings: Findings, report: Path) -> None:
    say(
        "",
        "SYNTHETIC DATA. " * findings.synthetic + findings.headline,
        *(f"Caution: {each}" for each in findings.cautions),
        f"Report: {report}",
    )


@contextmanager
def progress_display() -> Iterator[Callable[[float, str], None]]:
    """Yields a function of (share done, what is going on). In a log file it writes a line a minute instead of a bar."""
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
    )
    marks: list[tuple[float, float]] = []
    printed = time.monotonic()
    with Progress(*columns, console=console, transient=True, refresh_per_second=2, disable=not live) as progress:
        task = progress.add_task("Starting", total=1, left="")

        def update(share: float, doing: str) -> None:
            nonlocal printed
            now = time.monotonic()
            # The pace is taken from the second advance on: the first holds start-up, and work resumed from disk.
            if len(marks) < 2 and share > (marks[-1][1] if marks else 0):
                marks.append((now, share))
            left = ""
            if len(marks) == 2 and share > marks[1][1] and now - marks[1][0] > 1:
                left = _duration((1 - share) * (now - marks[1][0]) / (share - marks[1][1])) + " left"
            progress.update(task, completed=share, description=doing, left=left)
            if not live and now - printed > SECONDS_BETWEEN_LINES:
                console.print(
                    f"{share:.0%} {doing}; {left}".rstrip("; "), markup=False, highlight=False, soft_wrap=True
                )
                printed = now

        yield update


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
