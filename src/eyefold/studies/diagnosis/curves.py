"""The figures that say how well methods did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eyefold.core.findings import Figure, Matrix, Plot, Series
from eyefold.stats.curves import calibration_curve, net_benefit, precision_recall_curve, roc_curve
from eyefold.studies.diagnosis.scores import Scored
from eyefold.studies.wording import capitalised, number

DIAGONAL = Series(np.array([0, 1]), np.array([0, 1]), colour=None, style="dashed")


def curve_figures(
    methods: Sequence[Scored], class_titles: Sequence[str], calibration_of: Sequence[Scored]
) -> list[Figure]:
    """ROC, precision-recall, calibration and decision curves per eye: a row of panels per target."""
    outcomes = methods[0].outcomes
    ranking: list[Plot] = []
    risk: list[Plot] = []
    for target in outcomes.targets:
        of, name = (f": {class_titles[target]}" if len(class_titles) > 2 else ""), outcomes.classes[target]
        prevalence, thresholds = float((outcomes.labels == target).mean()), np.linspace(0.01, 0.95, 95)
        rocs, recalls, benefits, calibrations = [DIAGONAL], [], [], [DIAGONAL]
        for colour, method in enumerate(methods):
            risks, truth, patients = method.pooled(target)
            title, value = (
                capitalised(method.title),
                {m: number(method.draws[name, m].values[0]) for m in ("auc", "average_precision")},
            )
            rocs.append(Series(*roc_curve(risks, truth), f"{title} (AUC {value['auc']})", colour))
            recalls.append(
                Series(*precision_recall_curve(risks, truth), f"{title} (AP {value['average_precision']})", colour)
            )
            benefits.append(Series(thresholds, net_benefit(risks, truth, thresholds), title, colour))
            if any(method is each for each in calibration_of):
                x, y, low, high = calibration_curve(risks, truth, patients)
                calibrations.append(
                    Series(x, y, f"{title} (slope {number(method.slopes[name][0])})", colour, "joined", low, high)
                )
        recalls.append(Series(np.array([0, 1]), np.full(2, prevalence), "Prevalence", None, "dashed"))
        benefits.append(
            Series(
                thresholds, prevalence - (1 - prevalence) * thresholds / (1 - thresholds), "Treat all", None, "dashed"
            )
        )
        benefits.append(Series(thresholds, 0 * thresholds, "Treat none", None))
        ranking.append(Plot(f"ROC{of}", "1 − specificity", "Sensitivity", rocs, unit_square=True))
        ranking.append(
            Plot(f"Precision-recall{of}", "Sensitivity (recall)", "Precision (PPV)", recalls, unit_square=True)
        )
        risk.append(Plot(f"Calibration{of}", "Predicted probability", "Observed share", calibrations, unit_square=True))
        risk.append(
            Plot(
                f"Decision curve{of}",
                "Threshold probability",
                "Net benefit per eye",
                benefits,
                y_limits=(-0.1 * prevalence, 1.1 * prevalence),
            )
        )
    pooled = " Repeats are pooled." if len(outcomes.risks) > 1 else ""
    return [
        Figure("roc", f"ROC and precision-recall curves per eye. AP is average precision.{pooled}", ranking),
        Figure(
            "calibration",
            "Left: observed against predicted risk in equal groups of eyes, with 95% Wilson intervals; a slope "
            "below 1 means "
            "over-confidence. Right: the net benefit of acting above each threshold, at this cohort's "
            f"prevalence.{pooled}",
            risk,
        ),
    ]


def confusion_figure(methods: Sequence[Scored], class_titles: Sequence[str]) -> Figure:
    """The cup paper's Table 6."""
    panels, rows = [], []
    for method in methods:
        outcomes, size = method.outcomes, len(class_titles)
        counts = np.bincount((outcomes.labels * size + outcomes.calls).ravel(), minlength=size**2).reshape(
            size, size
        ) / len(outcomes.calls)
        matrix = pd.DataFrame(counts, class_titles, class_titles)
        panels.append(Matrix(f"{capitalised(method.title)}, per {method.level}", "Predicted", "Diagnosis", matrix))
        rows += [
            (method.name, method.level, outcomes.classes[i], outcomes.classes[j], count)
            for (i, j), count in np.ndenumerate(counts)
        ]
    data = pd.DataFrame(rows, columns=["method", "level", "label", "prediction", "count"])
    mean = " Counts are means over repeats." if len(methods[0].outcomes.calls) > 1 else ""
    columns = 3 if len(panels) % 3 == 0 and len(class_titles) == 2 else 2
    return Figure(
        "confusion", f"Confusion matrices, shaded by the share of each diagnosis.{mean}", panels, columns, data
    )


def learning_figure(curves: Sequence[pd.DataFrame], step: str) -> Figure | None:
    if not (curves := [curve for curve in curves if len(curve)]):
        return None

    def lines(column: str, label: str, colour: int) -> list[Series]:
        style = "line" if len(curves[0]) > 1 else "points"
        return [
            Series(c["epoch"].to_numpy(), c[column].to_numpy(), label * (i == 0), colour, style)
            for i, c in enumerate(curves)
            if column in c
        ]

    panels = [
        Plot(
            "Loss",
            step,
            "Cross-entropy",
            lines("train_loss", "Training", 0) + lines("inner_loss", "Inner held-out patients", 1),
        )
    ]
    if aucs := lines("inner_auc", "", 1):
        panels.append(Plot("Inner held-out patients", step, "AUC per scan", aucs))
    return Figure(
        "learning", "Learning curves before calibration, a line per fold. The test folds play no part in them.", panels
    )


def summary_curves(main: Scored) -> dict[str, pd.DataFrame]:
    """On fixed grids, so that no point stands for one eye."""
    curves, grid = {}, np.linspace(0, 1, 51)
    for target in main.outcomes.targets:
        risks, truth, patients = main.pooled(target)
        curves[f"roc_class{target + 1}"] = pd.DataFrame(
            {"1 - specificity": grid, "sensitivity": np.interp(grid, *roc_curve(risks, truth))}
        )
        curves[f"calibration_class{target + 1}"] = pd.DataFrame(
            calibration_curve(risks, truth, patients)[:2].T, columns=["predicted", "observed"]
        )
    return curves
