"""`eyefold compare` for studies whose score is a mean over eyes."""

from collections.abc import Callable, Sequence
from itertools import combinations

import pandas as pd

from eyefold.core.cohort import EYE_KEYS
from eyefold.core.errors import EyefoldError
from eyefold.core.findings import Estimates, Figure, Findings, Section, Table
from eyefold.stats.agreement import adjusted_rand
from eyefold.stats.bootstrap import mean_draws
from eyefold.studies.protocol import MAIN, Opened
from eyefold.studies.wording import capitalised, p_value, with_interval

COLUMNS = ["run", "against", "metric", "difference", "low", "high", "p"]


def paired_findings(
    runs: Sequence[Opened], truth: Callable[[Opened], list[str]], score: Callable[[pd.DataFrame], pd.DataFrame]
) -> Findings:
    """`truth` names the columns that runs must share, and `score` gives metrics for each row of predictions."""
    frames = {run.name: run.predictions["eye"].query(f"method == '{MAIN}'").set_index(EYE_KEYS) for run in runs}
    firsts = {name: frame[frame["repeat"] == 1].sort_index() for name, frame in frames.items()}
    for run in runs[1:]:
        if not firsts[run.name][truth(run)].equals(firsts[runs[0].name][truth(runs[0])]):
            raise EyefoldError(
                f"{runs[0].name} and {run.name} did not score the same eyes against the same values, so they cannot be "
                "paired.\nTrain both on the same rows and targets."
            )
    by_eye = {name: score(frame).groupby(EYE_KEYS).mean().dropna() for name, frame in frames.items()}
    rows, agreements = [], []
    for first, second in combinations(frames, 2):
        if (difference := (by_eye[first] - by_eye[second]).dropna()).size:
            draws = mean_draws(difference.to_numpy(), difference.index.get_level_values("patient").to_numpy())
            each = {metric: draws.column(place) for place, metric in enumerate(difference)}
            rows += [(first, second, metric, *one.interval(), one.p_value()) for metric, one in each.items()]
        if "cluster" in firsts[first]:
            rand = adjusted_rand(*(firsts[name]["cluster"].to_numpy() for name in (first, second)))
            agreements.append(
                f"The held-out clusters of {first} and {second} have an adjusted Rand index of {rand:.2f}."
            )
    data = pd.DataFrame(rows, columns=COLUMNS)
    cells = [with_interval(*row, digits=3) for row in data[COLUMNS[3:6]].to_numpy()]
    shown = data[COLUMNS[:3]].rename(columns=capitalised).assign(Difference=cells, p=data["p"].map(p_value))
    caption = "Each run minus each other one, on held-out eyes, with 95% intervals from resampling patients."
    blocks: list[str | Table | Figure] = [*agreements, Table("differences", caption, data, shown)]
    headline = " ".join(agreements[:1])
    if rows:
        names = [f"{metric}: {first} − {second}" for first, second, metric in data[COLUMNS[:3]].to_numpy()]
        value, low, high = data[COLUMNS[3:6]].to_numpy().T
        panel = Estimates("", "Difference", names, value, low, high, reference=0)
        blocks.append(Figure("differences", caption, [panel], 1))
        headline = f"In {rows[0][2]}, {rows[0][0]} minus {rows[0][1]} is {cells[0]}, on the same eyes. {headline}"
    synthetic = any(run.record["summary"]["synthetic"] for run in runs)
    return Findings("Comparison of runs", headline.strip(), [], [Section("Paired differences", blocks)], synthetic)


def accuracy(frame: pd.DataFrame) -> pd.DataFrame:
    named = (frame["label"] != "") & (frame["prediction"] != "")
    return (frame["label"] == frame["prediction"]).astype(float).where(named).to_frame("accuracy")
