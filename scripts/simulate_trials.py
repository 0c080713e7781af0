"""How often the treatment study recommends anything, and how often rightly, in synthetic trials of 30 an arm.

python scripts/simulate_trials.py [--trials 400]
"""

import argparse

import numpy as np
import pandas as pd

from eyefold.core.cohort import Cohort, Provenance
from eyefold.engine.arm_choice import ChoiceSettings, fit_choice
from eyefold.studies.treatment.synthetic import FEATURES, synthetic_trial

DEFAULT, PAPER = ChoiceSettings("pcr", None, True, True), ChoiceSettings("pcr", 2, False, False)


def correlated(seed, per_arm, average, crossover):
    table = synthetic_trial(seed, per_arm, average, crossover, dropouts=0)
    luck = np.random.default_rng([seed, 1]).normal(0, 0.8 * np.sqrt(2), len(table))
    return table.assign(outcome=table["IOP_pre"] - table["IOP_post"], own_difference=table["true_advantage"] + luck)


def independent(seed, per_arm, average, crossover):
    """37 unrelated features, of which one decides the better arm; the noise has heavy tails."""
    random, first = np.random.default_rng(seed), np.arange(2 * per_arm) % 2 == 0
    table = pd.DataFrame(random.normal(size=(len(first), len(FEATURES))), columns=FEATURES)
    advantage = average + crossover * table["AL"]
    lens, laser = (
        0.5 * table["Age"] + side * advantage + 0.6 * random.standard_t(4, len(first)) for side in (0.5, -0.5)
    )
    truth = {"true_advantage": advantage, "own_difference": lens - laser}
    return table.assign(treatment=np.where(first, "LE", "LPI"), outcome=np.where(first, lens, laser), **truth)


def as_cohort(table):
    rows = pd.DataFrame(
        {"item": "", "patient": table.index.astype("str"), "eye": "", "visit": "", "label": table["treatment"]}
    )
    return Cohort(
        rows,
        table,
        ("LE", "LPI"),
        tuple(FEATURES),
        provenance=Provenance(roles={"arm": "treatment"}),
        targets=("outcome",),
    )


def simulate(settings, make, average, crossover, trials):
    recommending, called, right, covered = 0, [], [], []
    for seed in range(trials):
        model, new = (
            fit_choice(settings, 1, as_cohort(make(seed, 30, average, crossover)), 0),
            make(10**6 + seed, 100, average, crossover),
        )
        found, truth = model.outputs(as_cohort(new)), new["true_advantage"]
        chosen = found["recommendation"] > 0
        recommending += chosen.any()
        called.append(chosen.mean())
        right += list(((found["recommendation"] == 1) == (truth > 0))[chosen])
        covered.append(new["own_difference"].between(found["difference_low"], found["difference_high"]).mean())
    rightly = f"{np.mean(right):.1%}" if average or crossover else "–"
    return f"{recommending / trials:.1%} | {np.mean(called):.1%} | {rightly} | {np.mean(covered):.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="with no effect; a quarter as many with one")
    trials = parser.parse_args().trials
    print(
        "| Rule | Features | Effect | Trials recommending | New patients given an arm | Right arm | Interval coverage |"
    )
    for make in (correlated, independent):
        for effect, sizes in {"none": (0, 0), "average of 1": (1, 0), "crossover of 2 per SD": (0, 2)}.items():
            count = trials // 4 if any(sizes) else trials
            print(f"| Default | {make.__name__} | {effect} | {simulate(DEFAULT, make, *sizes, count)} |", flush=True)
    print(f"| Paper | correlated | none | {simulate(PAPER, correlated, 0, 0, trials // 4)} |")
