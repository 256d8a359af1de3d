import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alzmodels.braak.preparation.combat import fit_combat
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.synthetic.braak_samples import draw_sample

SITES, COVARIATE = np.eye(2)[[0] * 5 + [1] * 5], np.array([[1.0, 0] * 5]).T


@pytest.mark.parametrize(
    ("name", "covariates", "scans"),
    [
        ("testdata_combat_parametric_adjusted_r", COVARIATE, slice(None)),
        ("testdata_combat_parametric_unadjusted_r", COVARIATE[:, :0], slice(None)),
        ("training_test_scenario2_r", COVARIATE, [0, 1, 5, 6]),
    ],
)
def test_combat_matches_its_authors(shared_data, name, covariates, scans):
    folder = shared_data / "regional" / "combat_reference"
    values, expected = (pd.read_csv(folder / f"{file}.csv").to_numpy().T for file in ("testdata", name))

    # For new scans, the reference takes everyone's covariate to be the training mean.
    theirs = np.full((4, 1), covariates.mean()) if name.startswith("training") else covariates

    found = fit_combat(values, SITES, covariates).apply(values[scans], SITES[scans], theirs)

    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_site_and_age_are_removed_from_rows_that_were_not_learnt_from(method):
    sample = draw_sample(4000, 0, confounded=True)
    train, test = sample[sample.person < 2000], sample[sample.person >= 2000]

    values = fit_harmoniser(train.features, train.covariates, method).standardise(
        test.features, test.covariates
    )

    second = (test.covariates["site"] == "B").to_numpy()
    assert abs(values[second].mean() - values[~second].mean()) < 0.1
    assert abs(np.corrcoef(values.mean(axis=1), test.covariates["age"])[0, 1]) < 0.07
    assert values[second].std() / values[~second].std() == pytest.approx(
        1 if method == "combat" else 1.5, rel=0.08
    )


@pytest.mark.parametrize("method", ["linear", "combat"])
@settings(max_examples=25)
@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-9, 1e6]))
def test_units_gaps_and_lone_sites_leave_the_result_finite_and_unchanged(method, seed, scale):
    sample, rng = draw_sample(30, seed, regions=5, planted=[0], confounded=True), np.random.default_rng(seed)
    features = np.where(rng.random(sample.features.shape) < 0.1, np.nan, sample.features)
    features[:, 0] = 3
    covariates = sample.covariates.copy()
    covariates.loc[0, "site"], covariates.loc[1, "site"], covariates.loc[2, "age"] = "alone", None, np.nan

    plain, scaled = (
        fit_harmoniser(values, covariates, method).standardise(values, covariates)
        for values in (features, features * scale)
    )

    assert np.isfinite(plain).all()
    assert not plain[:, 0].any()
    np.testing.assert_allclose(scaled, plain, atol=1e-6)


def test_a_gap_is_filled_from_the_scans_other_regions(realistic):
    sample, _ = realistic("global", 300)
    gaps = np.random.default_rng(0).random(sample.features.shape) < 0.1
    features = np.where(gaps, np.nan, sample.features)
    harmoniser = fit_harmoniser(features, sample.covariates)

    filled, whole = (harmoniser.adjust(values, sample.covariates) for values in (features, sample.features))

    assert np.std((filled - whole)[gaps]) < 0.4 * whole.std(axis=0).mean()
