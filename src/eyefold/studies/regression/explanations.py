"""SHAP values of a regressor, over a cohort and for one eye beside its sector diagram."""

import re

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort
from eyefold.core.findings import Estimates, Figure, Panel, Sectors, Swarm, Table
from eyefold.engine.regressor import COVERAGE, Regressor
from eyefold.engine.table_model import who
from eyefold.estimators.shapley import tree_shap
from eyefold.studies.protocol import HeldOut
from eyefold.studies.wording import figures

MOST_EYES, MOST_FEATURES, MOST_TARGETS, MOST_CASES = 3000, 12, 8, 6
SECTOR_NAMES = {
    "G": "g|global|mean|average|avg",
    "TS": "ts|st|supero ?temporal|temporal superior|superior temporal",
    "TI": "ti|it|infero ?temporal|temporal inferior|inferior temporal",
    "NS": "ns|sn|supero ?nasal|nasal superior|superior nasal",
    "NI": "ni|in|infero ?nasal|nasal inferior|inferior nasal",
    "T": "t|tmp|temp|temporal",
    "N": "n|nas|nasal",
}


def sectors_of(targets: tuple[str, ...]) -> dict[str, str]:
    """Sector → target, if the names give the six sectors once each; the global value is optional."""
    found = []
    for name in targets:
        words = " ".join(re.findall(r"[a-z]+", re.sub(r"\bin (um|µm|μm)", "", name.lower())))
        found += [(sector, name) for sector, pattern in SECTOR_NAMES.items() if re.search(rf"\b({pattern})\b", words)][
            :1
        ]
    return dict(found) if len(dict(found)) == len(found) and len(set(dict(found)) - {"G"}) == 6 else {}


def shap_values(model: Regressor, eyes: Cohort, target: str) -> pd.DataFrame:
    """A column per feature that the model uses. Standardised inputs make zero the average eye for the linear part."""
    inputs, place = model.inputs(eyes), model.targets.index(target)
    values = inputs * model.weights[:, place]
    values += tree_shap(model.trees, inputs, np.eye(len(model.targets))[place]) if model.trees else 0
    return pd.DataFrame(values, columns=[term.column for term in model.encoder.terms]).T.groupby(level=0).sum().T


def summary_blocks(held_out: HeldOut, targets: tuple[str, ...], note: str) -> tuple[list[Figure | Table], list[str]]:
    """Also the features in order of importance."""
    cohort = held_out.cohort
    parts = held_out.sampled_parts(MOST_EYES)
    by_target = {
        name: pd.concat([shap_values(model, cohort.take(rows), name).set_axis(rows) for rows, model in parts]).fillna(0)
        for name in targets[:MOST_TARGETS]
    }
    importance, panels = pd.DataFrame({name: values.abs().mean() for name, values in by_target.items()}), []
    for name, values in by_target.items():
        top = list(importance[name].nlargest(MOST_FEATURES).index)
        shades = cohort.columns.loc[values.index, top].rank(pct=True).to_numpy()
        panels.append(Swarm(name, "SHAP value (the target's units)", top, values[top].to_numpy(), shades))
    by_eye = pd.concat(
        [
            cohort.rows.loc[values.index, ["item", *who(cohort)]].assign(target=name).join(values.add_prefix("shap_"))
            for name, values in by_target.items()
        ]
    )
    caption = f"SHAP values, a point per eye, each from a model that never saw that patient. {note}".strip()
    blocks: list[Figure | Table] = [
        Figure("shap", caption, panels, 2, importance.reset_index(names="feature")),
        Table("shap_values", "Every eye's values were saved.", by_eye, private=True),
    ]
    return blocks, list((importance / importance.sum()).sum(axis=1).sort_values(ascending=False).index)


def eye_figure(model: Regressor, eye: Cohort, case: int, target: str | None = None) -> Figure:
    """For a cohort of one eye."""
    row, sectors, side = model.predict(eye)["eye"].iloc[0], sectors_of(model.targets), eye.rows["eye"][0]
    target = target or sectors.get("G", model.targets[0])
    panels: list[Panel] = []
    predicted, low, high = (
        row[[f"{prefix}_{name}" for name in model.targets]].to_numpy(float) for prefix in ("predicted", "low", "high")
    )
    if sectors:
        usual = model.values(np.zeros((1, len(model.weights))))[0]
        shades = ((predicted - usual) / np.maximum(2 * model.half_widths, 1e-12)).clip(-1, 1)
        places = {sector: model.targets.index(name) for sector, name in sectors.items()}
        texts = {
            sector: f"{figures(predicted[at])}\n± {figures(model.half_widths[at])}"
            + (f"\n[{figures(row[sectors[sector]])}]" if pd.notna(row.get(sectors[sector])) else "")
            for sector, at in places.items()
        }
        title = {"OD": "Right eye", "OS": "Left eye"}.get(side, "Drawn as a right eye")
        panels.append(Sectors(title, texts, {sector: shades[at] for sector, at in places.items()}, side == "OS"))
    else:
        panels.append(Estimates("Predicted", "", model.targets, predicted, low, high))
    values = shap_values(model, eye, target).iloc[0]
    top = values.abs().nlargest(MOST_FEATURES).index
    cells = [eye.columns[name].mean() if eye.columns[name].dtype == float else eye.columns[name][0] for name in top]
    names = [
        f"{name} = {'missing' if pd.isna(cell) else f'{cell:g}' if isinstance(cell, float) else cell}"
        for name, cell in zip(top, cells, strict=True)
    ]
    value = row[f"predicted_{target}"]
    title = f"{target}: from {figures(value - values.sum())} on average to {figures(value)}"
    panels.append(Estimates(title, "SHAP value", names, values[top].to_numpy(), reference=0))
    caption = f"Case {case}: predictions with their {COVERAGE:.0%} intervals, and what moved {target}." + bool(
        sectors
    ) * (
        " Measured values are in brackets. Orange is below the training cohort's average and purple above; these are "
        "not a device's normative colours."
    )
    return Figure(f"case{case}", caption, panels)


def case_blocks(held_out: HeldOut, eyes: np.ndarray, target: str | None = None) -> list[Figure | Table]:
    cohort = held_out.cohort
    models = [next(model for rows, model in held_out.parts if cohort.first_of_eye[eye] in rows) for eye in eyes]
    cases = [
        eye_figure(model, cohort.take(cohort.eyes == eye), case, target)
        for case, (eye, model) in enumerate(zip(eyes, models, strict=True), 1)
    ]
    key = who(cohort, "item").iloc[eyes].assign(case=np.arange(1, len(eyes) + 1))
    return [*cases, Table("cases", "The key to the cases was saved.", key, private=True)]
