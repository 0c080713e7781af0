"""Eyes in clusters: by a Gaussian mixture, k-means or average linkage. Labels only name what was found."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, MinLen

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError
from eyefold.core.protocols import Predictions
from eyefold.engine.table_model import TableModel, fit_encoder, row_inputs, who
from eyefold.estimators.encoding import Encoder
from eyefold.estimators.mixture.em import Gaussians

K_MEANS_STARTS = 100
MOST_LINKED = 5000  # average linkage needs every distance between its rows

Count = Annotated[int, Ge(1)]


@dataclass(frozen=True)
class MixtureSettings:
    kind: Literal["mixture"]
    components: Annotated[tuple[Count, ...], MinLen(1)]
    covariances: Annotated[tuple[str, ...], MinLen(1)]
    scale: bool

    @property
    def comparator_clusters(self) -> int:
        return min((count for count in self.components if count > 1), default=2)


@dataclass(frozen=True)
class Centres:
    """An eye joins the cluster with the least squared distance to its centre, plus its offset."""

    centres: np.ndarray
    offsets: np.ndarray

    def nearest(self, inputs: np.ndarray) -> np.ndarray:
        return ((self.centres**2).sum(axis=1) + self.offsets - 2 * inputs @ self.centres.T).argmin(axis=1)


@dataclass(frozen=True)
class Clusters(TableModel):
    kind: ClassVar[str] = "clusters"
    rule: Gaussians | Centres
    members: np.ndarray  # the cluster of each row that it was fitted on, from 0
    names: tuple[str, ...]  # the class that each cluster stands for; none without labels
    covariance_model: str = ""
    bic: np.ndarray | None = None

    def outputs(self, cohort: Cohort) -> pd.DataFrame:
        if isinstance(self.rule, Centres):
            return pd.DataFrame({"cluster": self.rule.nearest(self.inputs(cohort)) + 1, "uncertainty": np.nan})
        memberships = self.rule.score(self.inputs(cohort))[0]
        return pd.DataFrame({"cluster": memberships.argmax(axis=1) + 1, "uncertainty": 1 - memberships.max(axis=1)})

    def codes(self) -> dict[str, tuple[str, ...]]:
        return {"cluster": ("", *self.names)} if self.names else {}

    def predict(self, cohort: Cohort) -> Predictions:
        table = who(cohort, "label").join(self.outputs(cohort))
        table.insert(4, "prediction", named(self.names, table["cluster"].to_numpy() - 1))
        return {"eye": table}


def named(names: tuple[str, ...], clusters: np.ndarray) -> pd.Series:
    return pd.Series(np.array(names)[clusters] if names else [""] * len(clusters), dtype="str")


def cluster_names(members: np.ndarray, count: int, cohort: Cohort) -> tuple[str, ...]:
    """Of two classes, a cluster takes that of which it holds the greater share, so a rare disease can name one too.

    Of more, it takes its commonest. A lone cluster tells nothing apart, and gets no name.
    """
    if count < 2 or not (known := (cohort.labels >= 0) & (members >= 0)).any():
        return ()
    shares = np.zeros((count, len(cohort.classes)))
    np.add.at(shares, (members[known], cohort.labels[known]), 1)
    shares /= np.maximum(shares.sum(axis=0), 1) if len(cohort.classes) == 2 else 1
    return tuple(cohort.classes[row.argmax()] if row.any() else "" for row in shares)


def encoded(cohort: Cohort, scale: bool) -> tuple[Encoder, np.ndarray]:
    encoder = fit_encoder(cohort) if scale else fit_encoder(cohort).unscaled()
    return encoder, row_inputs(encoder, cohort)


def _highest_first(centres: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """An order of clusters that is the same from fold to fold."""
    return np.argsort(-(centres / np.maximum(inputs.std(axis=0), 1e-12)).sum(axis=1), kind="stable")


def fit_mixture(settings: MixtureSettings, cohort: Cohort, seed: int) -> Clusters:
    from eyefold.estimators.mixture.estimator import ModelBasedClustering

    encoder, inputs = encoded(cohort, settings.scale)
    try:
        found = ModelBasedClustering(settings.components, settings.covariances, random_state=seed).fit(inputs)
    except ValueError as error:
        raise EyefoldError(
            f"No mixture fits these {len(inputs):,} rows: {error}.\nChange model.components or data.features."
        ) from error
    order = _highest_first(found.means_, inputs)
    rule = Gaussians(found.weights_[order], found.means_[order], found.covariances_[order])
    members = np.argsort(order)[found.labels_]
    return Clusters(
        encoder, rule, members, cluster_names(members, len(order), cohort), found.model_, found.bic_.to_numpy()
    )


def fit_k_means(settings: MixtureSettings, cohort: Cohort, seed: int) -> Clusters:
    from sklearn.cluster import KMeans

    encoder, inputs = encoded(cohort, settings.scale)
    count = min(settings.comparator_clusters, len(np.unique(inputs, axis=0)))
    centres = KMeans(count, init="random", n_init=K_MEANS_STARTS, random_state=seed).fit(inputs).cluster_centers_
    rule = Centres(centres[_highest_first(centres, inputs)], np.zeros(count))
    return Clusters(encoder, rule, members := rule.nearest(inputs), cluster_names(members, count, cohort))


def average_linkage(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were linked, evenly spaced if there are too many, and SciPy's linkage matrix."""
    from scipy.cluster.hierarchy import linkage

    rows = np.linspace(0, len(inputs) - 1, min(len(inputs), MOST_LINKED)).round().astype(int)
    return rows, linkage(inputs[rows], "average")


def fit_hierarchy(settings: MixtureSettings, cohort: Cohort, seed: int) -> Clusters:
    """A new eye joins the cluster whose members are nearest in mean squared distance."""
    from scipy.cluster.hierarchy import fcluster

    encoder, inputs = encoded(cohort, settings.scale)
    rows, tree = average_linkage(inputs)
    cut = fcluster(tree, settings.comparator_clusters, "maxclust") - 1
    groups = pd.DataFrame(inputs[rows]).groupby(cut)
    order = _highest_first(groups.mean().to_numpy(), inputs)
    rule = Centres(groups.mean().to_numpy()[order], groups.var(ddof=0).sum(axis=1).to_numpy()[order])
    members = rule.nearest(inputs)
    members[rows] = np.argsort(order)[cut]
    return Clusters(encoder, rule, members, cluster_names(members, len(order), cohort))


def fit_cut_off(columns: tuple[str, ...], cohort: Cohort, seed: int) -> Clusters:
    """The baseline, which does see the labels: the column and cut-off that best part the first class from the last."""
    cohort = replace(cohort, classes=(cohort.classes[0], cohort.classes[-1]))
    encoder, known = fit_encoder(cohort, columns), cohort.labels >= 0
    inputs, diseased = row_inputs(encoder, cohort), cohort.labels[known] == 1
    order = np.argsort(inputs[known], axis=0, kind="stable")
    values = np.take_along_axis(inputs[known], order, axis=0)
    gains = np.where(diseased, 1 / max(diseased.sum(), 1), -1 / max((~diseased).sum(), 1))[order].cumsum(axis=0)
    gains[np.diff(values, axis=0, append=values[-1:]) == 0] = 0
    row, column = np.unravel_index(np.abs(gains).argmax(), gains.shape)
    cut = values[row : row + 2, column].mean()
    rule = Centres(np.array([[cut + 1], [cut - 1]]), np.zeros(2))
    members = rule.nearest(inputs[:, [column]])
    return Clusters(replace(encoder, terms=(encoder.terms[column],)), rule, members, cluster_names(members, 2, cohort))
