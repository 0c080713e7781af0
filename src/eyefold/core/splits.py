"""Split rows so that a patient is never on both sides."""

from dataclasses import dataclass

import numpy as np

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError, counted


@dataclass(frozen=True)
class Split:
    """One fold of one repeat, both counted from 1."""

    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray

    @property
    def name(self) -> str:
        return fold_name(self.repeat, self.fold)


def fold_name(repeat: int, fold: int) -> str:
    return f"repeat{repeat}_fold{fold}"


def derive_seed(*parts: int) -> int:
    """An independent seed for each tuple of parts."""
    # SeedSequence ignores trailing zeros, so the length goes in too.
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0] >> 1)


def patient_folds(cohort: Cohort, count: int, seed: int, repeats: int = 1) -> list[Split]:
    """Split into folds of like class balance; both eyes of a patient stay together."""
    splits = []
    for repeat in range(1, repeats + 1):
        folds = _places(cohort, derive_seed(seed, repeat))[0][cohort.patients] % count
        for fold in range(count):
            splits.append(Split(repeat, fold + 1, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)))
    return splits


def held_out_share(cohort: Cohort, share: float, seed: int) -> np.ndarray:
    """Whether each row is in a share of the patients that has, and leaves, one or more of every class."""
    places, strata = _places(cohort, seed)
    held_out = np.zeros(len(places), bool)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        members = members[np.argsort(places[members])]
        count = min(max(round(share * len(members)), 1), len(members) - 1)
        held_out[members[((np.arange(count) + 0.5) * len(members) / max(count, 1)).astype(int)]] = True
    return held_out[cohort.patients]


def patients_per_class(cohort: Cohort) -> np.ndarray:
    """How many patients stand for each class. One whose eyes differ stands for the rarer class."""
    return np.bincount(_strata(cohort), minlength=len(cohort.classes))


def require_patients(cohort: Cohort, folds: int) -> None:
    """Each class needs a patient in every fold, and two in every training part for its inner split."""
    needed = max(folds, 4 if folds == 2 else 3)
    counts = patients_per_class(cohort)
    if counts.min() >= needed:
        return
    count = int(counts.min())
    who = f'Class "{cohort.classes[counts.argmin()]}"' if cohort.classes else "The data"
    fewer = f", use cv.folds={count}" if count >= 3 else ""
    left_out = "".join(
        f"\nLeft out before this: {counted(len(e.rows), 'row')}, {e.reason}." for e in cohort.provenance.exclusions
    )
    raise EyefoldError(
        f"{who} has {counted(count, 'patient')}, too few for {folds} folds, which need {needed}.\n"
        f"Add patients{fewer}{', or leave the class out with data.classes' * bool(cohort.classes)}.{left_out}"
    )


def _strata(cohort: Cohort) -> np.ndarray:
    """Each patient's rarest class."""
    has_class = np.zeros((cohort.patients.max(initial=-1) + 1, max(len(cohort.classes), 1)), bool)
    has_class[cohort.patients, cohort.labels] = True
    return np.where(has_class, has_class.sum(axis=0), np.inf).argmin(axis=1)


def _places(cohort: Cohort, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's place in a queue ordered by class, then by eyes, then by chance; and their class."""
    strata = _strata(cohort)
    owners, labels = cohort.patients[cohort.first_of_eye], cohort.labels[cohort.first_of_eye]
    eyes = np.minimum(np.bincount(owners), 3)
    discordant = np.bincount(owners, labels != strata[owners]) > 0
    queue = np.lexsort((np.random.default_rng(seed).random(len(strata)), eyes, discordant, strata))
    return np.argsort(queue), strata
