"""A cohort: who each row is, and what was measured."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from eyefold.core.images import Images

EYE_KEYS = ["patient", "eye", "visit"]


@dataclass(frozen=True)
class Exclusion:
    reason: str
    rows: pd.DataFrame  # item, patient, eye, visit


@dataclass(frozen=True)
class Provenance:
    """What a reader of the results must know about where the rows came from."""

    patients_known: bool = True
    synthetic: bool = False
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()  # free of patient ids, since the report prints them
    roles: dict[str, str] = field(default_factory=dict)  # "patient", "label", "age", … → the source's column

    def noting(self, *notes: str) -> "Provenance":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Cohort:
    """Rows of scans or examinations. Taking rows shares the pixels.

    `rows` has the text columns `item, patient, eye, visit, label` (empty where unknown) and, for images,
    `digest`. `columns` holds the source's other columns: numbers as floats, the rest as text.
    """

    rows: pd.DataFrame
    columns: pd.DataFrame
    classes: tuple[str, ...] = ()  # with two, the disease comes last
    features: tuple[str, ...] = ()
    images: Images | None = None
    provenance: Provenance = field(default_factory=Provenance)
    targets: tuple[str, ...] = ()  # numbers to predict or be judged by; never features

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> "Cohort":
        """The rows at these positions, or where this boolean array is true."""
        return replace(
            self,
            rows=self.rows.iloc[rows].reset_index(drop=True),
            columns=self.columns.iloc[rows].reset_index(drop=True),
            images=None if self.images is None else self.images.take(rows),
        )

    def without(self, dropped: np.ndarray, reason: str) -> "Cohort":
        """Leave out the rows where `dropped` is true, on the record."""
        if not dropped.any():
            return self
        exclusion = Exclusion(reason, self.rows.loc[dropped, ["item", *EYE_KEYS]])
        provenance = replace(self.provenance, exclusions=(*self.provenance.exclusions, exclusion))
        return replace(self.take(~dropped), provenance=provenance)

    def noting(self, *notes: str) -> "Cohort":
        return replace(self, provenance=self.provenance.noting(*notes))

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's place in `classes`, or -1."""
        return pd.Index(self.classes, dtype="str").get_indexer(self.rows["label"])

    @cached_property
    def patients(self) -> np.ndarray:
        """A number for each row's patient, in the order of their ids."""
        return pd.factorize(self.rows["patient"], sort=True)[0]

    @cached_property
    def eyes(self) -> np.ndarray:
        """A number for each row's eye and visit, in order of appearance. This is the unit of a result."""
        return self.rows.groupby(EYE_KEYS, sort=False).ngroup().to_numpy()

    @cached_property
    def first_of_eye(self) -> np.ndarray:
        """The first row of each eye."""
        return np.unique(self.eyes, return_index=True)[1]

    def mean_by_eye(self, values: np.ndarray) -> np.ndarray:
        """Average (rows, …) over each eye's rows."""
        if len(self.first_of_eye) == len(self):
            return np.asarray(values, float)
        sums = np.zeros((len(self.first_of_eye), *values.shape[1:]))
        np.add.at(sums, self.eyes, values)
        return sums / np.bincount(self.eyes).reshape(-1, *[1] * (values.ndim - 1))

    def fingerprint(self) -> str:
        """Changes when anything that a fit depends on changes, but not when files are moved or saved again."""
        identity = self.rows.drop(columns="item")
        roles = filter(None, map(self.provenance.roles.get, ("age", "split", "before")))
        used = sorted({*self.features, *self.targets, *roles})
        digest = hashlib.sha256(repr((self.classes, used)).encode())
        for frame in (identity, self.columns[used]):
            if len(frame.columns):
                digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()
