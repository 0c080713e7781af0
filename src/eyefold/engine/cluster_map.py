"""Eyes on a fixed map: PCA, t-SNE and DBSCAN. New eyes are placed among their nearest neighbours."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt

from eyefold.core.cohort import Cohort
from eyefold.core.protocols import Predictions
from eyefold.engine.clusters import cluster_names, named
from eyefold.engine.table_model import TableModel, fit_encoder, row_inputs, who
from eyefold.estimators import density, tsne
from eyefold.estimators.components import chance_variance, principal_axes

UNLIKE = "unlike any cluster"
NEIGHBOURS = 7
# An eye is unlike a cluster at this multiple of the distances that 99% of the cluster's own eyes stay under.
FAR = 1.5
MOMENTS = (0, 50, 250, 300, 500)


@dataclass(frozen=True)
class MapSettings:
    kind: Literal["tsne_map"]
    components: Annotated[int, Ge(1)] | None
    permutations: Annotated[int, Ge(10)]
    perplexity: Annotated[float, Ge(2)]
    iterations: Annotated[int, Ge(300)]
    radius: Annotated[float, Gt(0)] | None
    smallest_cluster: Annotated[int, Ge(2)]


@dataclass(frozen=True)
class ClusterMap(TableModel):
    """Clusters count from 1, mildest first; 0 is none. It holds its training eyes' component scores."""

    kind: ClassVar[str] = "map"
    axes: np.ndarray  # (terms, components)
    scores: np.ndarray  # (eyes, components)
    maps: np.ndarray  # (moments, eyes, 2); the last is the map
    members: np.ndarray  # (eyes,)
    limits: np.ndarray  # (1 + clusters, 2): on the distance to neighbours, and from the components' plane
    names: tuple[str, ...]
    ordered_by: str
    variances: np.ndarray
    chance: float
    scan: density.RadiusScan
    radius: float

    def outputs(self, cohort: Cohort) -> pd.DataFrame:
        distances, nearest = _distances(self.inputs(cohort), self.axes, self.scores)
        votes = self.members[nearest]
        # The neighbours' commonest cluster; the nearest of them settles a tie.
        winner = (votes[:, :, None] == votes[:, None]).sum(axis=2).argmax(axis=1)
        clusters = votes[np.arange(len(votes)), winner]
        # Neighbours in other clusters would pull the eye into the empty space between them.
        places = np.nanmedian(
            np.where((votes == clusters[:, None])[:, :, None], self.maps[-1][nearest], np.nan), axis=1
        )
        clusters = np.where((distances <= self.limits[clusters]).all(axis=1), clusters, 0)
        return pd.DataFrame({"cluster": clusters, "map_x": places[:, 0], "map_y": places[:, 1]})

    def predict(self, cohort: Cohort) -> Predictions:
        return {"eye": self.calls(cohort, self.outputs(cohort))}

    def calls(self, cohort: Cohort, outputs: pd.DataFrame) -> pd.DataFrame:
        names = self.names or tuple(f"cluster {number}" for number in range(1, len(self.limits)))
        return (
            who(cohort, "label").assign(prediction=named((UNLIKE, *names), outputs["cluster"].to_numpy())).join(outputs)
        )


def _distances(
    inputs: np.ndarray, axes: np.ndarray, scores: np.ndarray, skip: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    own = inputs @ axes
    distances, nearest = NearestNeighbors(n_neighbors=NEIGHBOURS + skip, algorithm="brute").fit(scores).kneighbors(own)
    off_plane = np.sqrt(np.maximum((inputs**2).sum(axis=1) - (own**2).sum(axis=1), 1e-6))
    return np.column_stack([distances[:, skip:].mean(axis=1), off_plane]), nearest


def visit_order(cohort: Cohort) -> np.ndarray:
    """The eyes' places in time: by visit if those are numbers or ISO dates, and otherwise as the table lists them."""
    visits = who(cohort)["visit"].str.replace(r"\s*#\d+$", "", regex=True)
    if (numbers := pd.to_numeric(visits.str.replace(r"^\D*", "", regex=True), errors="coerce")).notna().all():
        return np.argsort(numbers.to_numpy(), kind="stable")
    return (
        np.argsort(visits.to_numpy(), kind="stable")
        if visits.str.match(r"\d{4}-\d\d-\d\d").all()
        else np.arange(len(visits))
    )


def first_visits(cohort: Cohort) -> Cohort:
    """A row for each eye. Without patient and eye columns, nothing says that two rows are one eye."""
    order = visit_order(cohort)
    if cohort.provenance.patients_known and ("eye" in cohort.provenance.roles or "visit" in cohort.provenance.roles):
        order = order[~who(cohort).iloc[order].duplicated(["patient", "eye"]).to_numpy()]
    return cohort.take(cohort.first_of_eye[np.sort(order)])


def cluster_afresh(
    settings: MapSettings, scores: np.ndarray, seed: int
) -> tuple[np.ndarray, density.RadiusScan, float, np.ndarray]:
    """The maps, the radii that were tried, the radius, and each eye's cluster from 0, or -1."""
    maps = tsne.embed(tsne.affinities(scores, settings.perplexity), settings.iterations, seed, MOMENTS)
    scan = density.scan_radii(maps[-1], settings.smallest_cluster)
    radius = settings.radius or scan.steadiest()
    return maps, scan, radius, density.dbscan(maps[-1], radius, settings.smallest_cluster)


def fit_map(settings: MapSettings, cohort: Cohort, seed: int) -> ClusterMap:
    encoder = fit_encoder(cohort := first_visits(cohort))
    inputs = row_inputs(encoder, cohort)
    (variances, axes), chance = principal_axes(inputs), chance_variance(inputs, settings.permutations, seed)
    axes = axes[:, : settings.components or max(int((variances > chance).sum()), 2)]
    scores = inputs @ axes
    maps, scan, radius, found = cluster_afresh(settings, scores, seed)
    members, ordered_by = by_severity(found, scores, cohort)
    distances = pd.DataFrame(_distances(inputs, axes, scores, skip=1)[0])
    limits = FAR * distances.groupby(members).quantile(0.99).reindex(range(members.max() + 1), fill_value=0).to_numpy()
    names = cluster_names(members - 1, members.max(), cohort)
    return ClusterMap(encoder, axes, scores, maps, members, limits, names, ordered_by, variances, chance, scan, radius)


def by_severity(found: np.ndarray, scores: np.ndarray, cohort: Cohort) -> tuple[np.ndarray, str]:
    """Clusters numbered from 1, mildest first, and what said so."""
    if found.max() < 0:
        return found + 1, "nothing"
    if (severity := cohort.columns[list(cohort.targets)].max(axis=1)).notna().any():
        source = "mean " + " or ".join(cohort.targets) + ", whichever is higher" * (len(cohort.targets) > 1)
    elif (cohort.labels >= 0).any():
        severity, source = pd.Series(cohort.labels).where(cohort.labels >= 0), "their diagnoses"
    else:
        usual = scores[found == np.bincount(found[found >= 0]).argmax()].mean(axis=0)
        severity = pd.Series(np.linalg.norm(pd.DataFrame(scores).groupby(found).transform("mean") - usual, axis=1))
        source = "distance from the largest cluster, since nothing gave severity"
    means = severity[found >= 0].groupby(found[found >= 0]).mean().fillna(np.inf).to_numpy()
    return np.append(np.argsort(np.argsort(means, kind="stable")) + 1, 0)[found], source
