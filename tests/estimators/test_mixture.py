import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator
from support import real_data

from eyefold import ModelBasedClustering
from eyefold.estimators.mixture.covariances import MODELS
from eyefold.estimators.mixture.em import fit_em, quadratic_terms

# From R's mclust 6.1.3, in the order of MODELS.
IRIS_BIC = {
    1: [-1804.085] * 2 + [-1522.12] * 4 + [-829.978] * 8,
    2: [-1123.412, -1012.235, -1042.968, -956.282, -1007.308, -857.551, -688.097, -656.327, -657.226, -605.184, -644.6, -561.728, -658.331, -574.018],  # noqa: E501
    3: [-878.765, -853.814, -813.05, -779.157, -797.834, -744.638, -632.965, -605.398, -666.549, -636.426, -644.781, -562.552, -656.036, -580.84],  # noqa: E501
}  # fmt: skip


def blobs(seed, rows=90, features=3):
    random = np.random.default_rng(seed)
    parts = [
        random.normal(size=(rows // 3, features)) @ random.normal(size=(features,) * 2) + 4 * at for at in range(3)
    ]
    return np.concatenate(parts)


def assert_as_good_as_r(ours, theirs):
    assert np.abs(ours[0] - theirs[0]).max() < 0.01
    assert np.mean(ours[1:] >= theirs[1:] - 0.5) >= 0.9


def test_bic_matches_r_mclust_on_iris():
    found = ModelBasedClustering([1, 2, 3]).fit(load_iris().data)
    assert_as_good_as_r(found.bic_.to_numpy(), np.array(list(IRIS_BIC.values())))
    assert (found.model_, found.n_components_) == ("VEV", 2)


def test_bic_matches_r_mclust_on_spectralis():
    columns = [layer + name for layer in ("Rim3.5.", "BMO.") for name in ("T", "TS", "TI", "N", "NS", "NI")]
    rows = pd.read_csv(real_data("tables/spectralis.csv"))[columns].dropna().head(400)
    theirs = pd.read_csv(real_data("reference/mclust_bic_spectralis400.csv"), index_col=0)
    assert_as_good_as_r(ModelBasedClustering(theirs.index).fit(rows).bic_.to_numpy(), theirs.to_numpy())


def test_it_passes_scikit_learns_checks():
    check_estimator(ModelBasedClustering(), on_skip=None)


@given(st.integers(0, 1000), st.sampled_from(MODELS))
def test_the_likelihood_never_falls(seed, model):
    data = blobs(seed)
    start = np.eye(2)[np.random.default_rng(seed).integers(2, size=len(data))].T
    with np.errstate(all="ignore"):
        found = fit_em(model, quadratic_terms(data - data.mean(axis=0)), data.var(axis=0), start, 1e-9, 40)
    assert found is None or np.diff(found[1]).min() > -1e-6


@pytest.mark.parametrize("model", MODELS)
def test_covariances_keep_their_models_constraints_and_densities_equal_scipys(model):
    data = blobs(1) + 1e5
    found = ModelBasedClustering(3, model).fit(data)
    spreads = np.linalg.eigvalsh(found.covariances_)
    volumes = spreads.prod(axis=1, keepdims=True) ** (1 / 3)
    first, second = found.covariances_[:2]
    assert np.allclose(volumes, volumes[0]) == (model[0] == "E")
    assert np.allclose(spreads / volumes, spreads[0] / volumes[0]) == (model[1] != "V")
    assert np.allclose(first @ second, second @ first) == (model[2] != "V")
    parts = zip(found.weights_, found.means_, found.covariances_, strict=True)
    density = sum(weight * multivariate_normal(mean, covariance).pdf(data) for weight, mean, covariance in parts)
    np.testing.assert_allclose(found.score_samples(data), np.log(density), atol=1e-6)


@pytest.mark.parametrize(("model", "theirs"), {"VVV": "full", "EEE": "tied", "VVI": "diag", "VII": "spherical"}.items())
def test_bic_equals_scikit_learns_where_it_has_the_model(model, theirs):
    data = blobs(2, 300)
    found = ModelBasedClustering(3, model, tol=1e-10).fit(data)
    start = {"means_init": found.means_, "weights_init": found.weights_}
    reference = GaussianMixture(
        3, covariance_type=theirs, tol=1e-10, reg_covar=0, max_iter=2000, random_state=0, **start
    )
    assert found.bic_.iloc[0, 0] == pytest.approx(-reference.fit(data).bic(data), abs=0.01)


def test_a_singular_fit_never_wins():
    data = blobs(3)
    found = ModelBasedClustering([1, 2]).fit(np.column_stack([data, data[:, 0] + data[:, 1]]))
    assert found.bic_[list(MODELS[6:])].isna().all(axis=None)
    assert found.model_ in MODELS[:6]
