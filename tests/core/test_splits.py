import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import bare_cohort

from eyefold import EyefoldError
from eyefold.core.splits import held_out_share, patient_folds, require_patients


@st.composite
def cohorts(draw):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    patients = np.repeat(np.arange(count := draw(st.integers(12, 80))), random.integers(1, 5, count))
    labels = (patients % draw(st.integers(2, 3)) == 0) ^ (
        random.random(len(patients)) < draw(st.sampled_from([0, 0.05]))
    )
    return bare_cohort(patients, labels.astype(int))


@given(cohorts(), st.integers(2, 6), st.integers(0, 99))
def test_no_patient_is_in_two_folds_and_every_row_is_tested_once(cohort, folds, seed):
    splits = patient_folds(cohort, folds, seed)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(cohort)))
    for split in splits:
        assert not set(cohort.patients[split.train]) & set(cohort.patients[split.test])


@given(cohorts(), st.floats(0.05, 0.9), st.integers(0, 99))
def test_a_held_out_share_has_and_leaves_every_class(cohort, share, seed):
    held = held_out_share(cohort, share, seed)
    assert not set(cohort.patients[held]) & set(cohort.patients[~held])
    assert set(cohort.labels[held]) == set(cohort.labels[~held]) == {0, 1}


def test_folds_are_stratified_and_ignore_row_order():
    patients = np.repeat(np.arange(60), 2)
    cohort = bare_cohort(patients, (patients < 10).astype(int))
    shuffled = cohort.take(np.random.default_rng(0).permutation(120))
    for split, other in zip(patient_folds(cohort, 5, 0), patient_folds(shuffled, 5, 0), strict=True):
        assert np.bincount(cohort.labels[split.test]).tolist() == [20, 4]
        assert set(cohort.rows["patient"][split.test]) == set(shuffled.rows["patient"][other.test])


def test_repeats_differ():
    first, _, second, _ = patient_folds(bare_cohort(range(40), np.arange(40) % 2), 2, 0, repeats=2)
    assert set(first.test) != set(second.test)


def test_a_class_with_too_few_patients_is_named_with_the_cure():
    with pytest.raises(EyefoldError, match=r'(?s)"glaucoma" has 4 patients.*cv.folds=4'):
        require_patients(bare_cohort(range(20), (np.arange(20) < 4).astype(int)), 5)
