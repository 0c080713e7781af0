import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import TSNE
from sklearn.manifold._t_sne import _joint_probabilities

from eyefold.estimators import density, tsne
from eyefold.estimators.components import chance_variance, principal_axes


def clumps(seed, rows=300):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, 5)) + 9 * np.eye(5)[np.arange(rows) % 3]


def test_affinities_equal_scikit_learns():
    points = clumps(0, 61)
    theirs = squareform(_joint_probabilities(squareform(pdist(points, "sqeuclidean")), 20, 0))
    np.testing.assert_allclose(tsne.affinities(points, 20).toarray(), theirs, atol=1e-6)


@given(st.integers(0, 1000), st.integers(5, 700), st.booleans())
def test_the_trees_repulsion_is_near_the_exact_one_in_any_order(seed, count, tidy):
    random = np.random.default_rng(seed)
    place, depth = (
        random.normal(0, 10 ** random.uniform(-3, 2), (2, count)).astype(np.float32),
        max(int(np.log2(count / 12)), 0),
    )
    order = tsne.tree_order(place, depth) if tidy else random.permutation(count)
    apart = place[:, :, None] - place[:, None].astype(float)
    kernel = 1 / (1 + (apart**2).sum(axis=0))
    exact = (kernel**2 * apart).sum(axis=2) / (kernel.sum() - count)
    assert np.linalg.norm(tsne.repulsion(place, order, depth, tsne.THETA) - exact) < 0.04 * np.linalg.norm(exact)


def test_the_map_is_as_faithful_as_scikit_learns_and_its_clusters_are_the_true_ones():
    points = clumps(1)
    joint = tsne.affinities(points, 30)
    place, p = tsne.embed(joint, 500, 0)[-1], squareform(joint.toarray(), checks=False)
    q = 1 / (1 + pdist(place, "sqeuclidean"))
    divergence = 2 * (p[p > 0] * np.log(p[p > 0] / (q / q.sum() / 2)[p > 0])).sum()
    assert divergence < 1.1 * TSNE(perplexity=30, max_iter=500, random_state=0).fit(points).kl_divergence_
    for found in (
        density.dbscan(place, density.scan_radii(place, 7).steadiest(), 7),
        density.spherical_k_means(points, 3, 0),
    ):
        assert len(set(zip(found, np.arange(300) % 3, strict=True))) == len(set(found)) == 3


@pytest.mark.parametrize("factors", [0, 4])
def test_only_planted_components_are_significant(factors):
    random = np.random.default_rng(0)
    data = random.normal(size=(400, factors)) @ random.normal(size=(factors, 40)) + 2 * random.exponential(
        size=(400, 40)
    )
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    assert (principal_axes(data)[0] > chance_variance(data, 100, 0)).sum() == factors
