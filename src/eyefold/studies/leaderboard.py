"""Rank the runs of a grid by the metric that their study names."""

from typing import Any

import numpy as np
import pandas as pd

from eyefold.core.errors import counted
from eyefold.core.findings import Estimates, Figure, Findings, Section, Table
from eyefold.studies.wording import with_interval

TITLES = {"auc": "AUC per eye", "r2": "mean R²", "ari": "adjusted Rand index"}
OPTIMISM = (
    "The winner's score is optimistic: it was picked as the best of several on the same patients. For an honest "
    "figure, "
    "use `eyefold tune`, which chooses inside each fold, or `eyefold evaluate` on reserved patients."
)


def leaderboard(
    points: dict[str, dict[str, Any]], records: dict[str, dict[str, Any]], failures: dict[str, str]
) -> tuple[pd.DataFrame, Findings]:
    summaries = {name: record["summary"] for name, record in records.items()}
    metric = next((summary["ranked_by"] for summary in summaries.values()), "score")
    rows = []
    for name, point in points.items():
        score = summaries.get(name, {}).get("performance", {}).get(metric) or dict.fromkeys(("value", "low", "high"))
        rows.append(
            {
                "run": name,
                **{key: str(value) for key, value in point.items()},
                metric: score["value"],
                "low": score["low"],
                "high": score["high"],
                "error": failures.get(name, ""),
            }
        )
    table = (
        pd.DataFrame(rows)
        .astype(dict.fromkeys((metric, "low", "high"), float))
        .sort_values(metric, ascending=False, kind="stable", ignore_index=True)
    )
    ranked, title = table[table["error"] == ""], TITLES.get(metric, metric)
    cells = [
        with_interval(*row, digits=3) if np.isfinite(row[0]) else "failed"
        for row in table[[metric, "low", "high"]].to_numpy()
    ]
    caption = (
        "Cross-validated scores. The 95% intervals resample patients and leave out the variation from training again."
    )
    blocks: list[Table | Figure] = [Table("leaderboard", caption, table, table[["run"]].assign(**{title: cells}))]
    headline = "No job finished."
    if len(ranked):
        blocks.append(
            Figure(
                "leaderboard",
                caption,
                [Estimates("", title, list(ranked["run"]), *ranked[[metric, "low", "high"]].to_numpy().T)],
                1,
            )
        )
        headline = f"The best of {counted(len(ranked), 'run')} was {ranked['run'].iloc[0]}, with {title} {cells[0]}."
    synthetic = any(summary["synthetic"] for summary in summaries.values())
    return table, Findings(
        "Leaderboard", headline, [OPTIMISM] * (len(ranked) > 1), [Section("Runs", blocks)], synthetic
    )
