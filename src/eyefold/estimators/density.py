"""DBSCAN on a map with a radius chosen from the data, and the keratoconus paper's comparators."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

MOST_UNCLUSTERED = 0.05
# The radii tried, in median distances to the neighbour that makes a point dense.
RADII = np.geomspace(1.2, 6, 12)


@dataclass(frozen=True)
class RadiusScan:
    radii: np.ndarray
    clusters: np.ndarray
    unclustered: np.ndarray  # share of the points

    def steadiest(self) -> float:
        """The middle of the longest run of radii with one number of clusters and few points left out."""
        runs = np.cumsum(np.diff(self.clusters, prepend=-1) != 0)
        allowed = self.unclustered <= max(MOST_UNCLUSTERED, self.unclustered.min())
        lengths = np.bincount(runs[allowed])
        best = self.radii[allowed & (runs == len(lengths) - 1 - lengths[::-1].argmax())]  # a tie goes to fewer clusters
        return float(best[len(best) // 2])


def dbscan(points: np.ndarray, radius: float, smallest: int) -> np.ndarray:
    """Each point's cluster from 0, or -1. Clusters under `smallest` points are dropped."""
    from sklearn.cluster import DBSCAN

    found = DBSCAN(radius, min_samples=smallest).fit_predict(points) + 1
    kept = np.bincount(found) >= smallest
    kept[0] = False
    return np.where(kept, np.cumsum(kept) - 1, -1)[found]


def scan_radii(points: np.ndarray, smallest: int) -> RadiusScan:
    radii = RADII * max(np.median(KDTree(points).query(points, [smallest])[0]), 1e-6)
    found = [dbscan(points, radius, smallest) for radius in radii]
    return RadiusScan(radii, np.max(found, axis=1) + 1, np.mean(np.less(found, 0), axis=1))


def optics(points: np.ndarray, smallest: int) -> np.ndarray:
    """Steep valleys of reachability. They must hold 2% of the points, or every ripple of a map would count."""
    from sklearn.cluster import OPTICS

    return OPTICS(min_samples=max(smallest, len(points) // 50)).fit_predict(points)


def spherical_k_means(points: np.ndarray, count: int, seed: int, starts: int = 5) -> np.ndarray:
    """Dhillon and Modha's (2001) k-means by cosine similarity: the best of several starts."""
    from sklearn.cluster import kmeans_plusplus
    from sklearn.preprocessing import normalize

    units, results = normalize(points.astype(np.float32)), []
    for start in range(starts):
        centres, found = kmeans_plusplus(units, count, random_state=seed + start)[0], np.full(len(units), -1)
        for _ in range(100):
            similarity = units @ centres.T
            if np.array_equal(found, found := similarity.argmax(axis=1)):
                break
            centres = normalize(np.eye(count, dtype=np.float32)[found].T @ units)
        results.append((similarity.max(axis=1).sum(), found))
    return max(results, key=lambda result: result[0])[1]
