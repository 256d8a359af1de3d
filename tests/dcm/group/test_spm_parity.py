import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import average_models, crossed_models, search_models
from alzmodels.dcm.group.peb import fit_peb
from alzmodels.dcm.group.published import answer_as_published
from alzmodels.dcm.group.questions import Question
from alzmodels.dcm.group.reduction import switch_off
from alzmodels.studies.meg_dcm.spm_fits import read_spm_fits
from benchmarks.group_reference import PebReference

pytestmark = pytest.mark.spm_reference

DESIGNS = ["crossover", "covariate", "longitudinal"]
BLOCKADE = [(design, "mg") for design in DESIGNS]


@pytest.mark.parametrize(
    ("design", "chosen"),
    BLOCKADE + [("crossover", chosen) for chosen in ("ampa", "gaba", "nmda", "t_mg", "h", "t_mg_h")],
)
def test_the_group_fit_equals_spm(spm_reference, design, chosen):
    reference = PebReference(spm_reference, design)

    peb = reference.fit(chosen)

    assert peb.free_energy == pytest.approx(reference[f"{chosen}_F"], abs=1e-4)
    np.testing.assert_allclose(peb.posterior.mean, reference[f"{chosen}_Ep"].ravel(), atol=1e-6)
    np.testing.assert_allclose(peb.posterior.covariance, reference[f"{chosen}_Cp"], atol=1e-7)
    np.testing.assert_allclose(peb.prior.covariance, reference[f"{chosen}_prior_cov"], atol=1e-12)
    np.testing.assert_allclose(peb.log_precision.mean, reference[f"{chosen}_Eh"], atol=1e-4)
    np.testing.assert_allclose(peb.between_variance, np.diag(reference[f"{chosen}_Ce"]), rtol=1e-4)


@pytest.mark.parametrize("design", DESIGNS)
def test_recordings_are_re_estimated_as_in_spm(spm_reference, design):
    reference = PebReference(spm_reference, design)
    expected = reference["mg_subject_mean"][:, reference["mg_index"]]

    # SPM12 adds a ridge of about 1 to every prior precision in this step, which is not copied.
    np.testing.assert_allclose(reference.fit("mg").recordings, expected, atol=2e-3)


@pytest.mark.parametrize("design", DESIGNS)
def test_reduction_and_averaging_over_given_models_equal_the_exact_values(spm_reference, design):
    reference = PebReference(spm_reference, design)
    peb = reference.fit("mg")
    on = crossed_models(reference["mg_grid_models"] > 0, np.arange(reference.design.shape[1]) == 1)

    reduced = switch_off(peb.prior, peb.posterior, ~on)
    average = average_models(peb.prior, peb.posterior, on)

    # SPM12 switches a parameter off by a variance of 1e-8, and here it is exactly 0.
    np.testing.assert_allclose(reduced.log_evidence, reference["mg_grid_dF"].ravel(), atol=5e-3)
    np.testing.assert_allclose(reduced.mean.ravel(), reference["mg_grid_reduced_mean"].ravel(), atol=2e-5)
    variances = reference["mg_grid_reduced_cov"].diagonal(axis1=2, axis2=3)
    np.testing.assert_allclose(reduced.variance.ravel(), variances.ravel(), atol=1e-7)
    np.testing.assert_allclose(average.model_probability, reference["mg_grid_prob"].ravel(), atol=1e-4)
    np.testing.assert_allclose(average.mean, reference["mg_grid_Ep"].ravel(), atol=1e-5)
    np.testing.assert_allclose(average.variance, reference["mg_grid_var"].ravel(), atol=1e-6)
    np.testing.assert_allclose(average.probability[:4], reference["mg_grid_Pp"].ravel(), atol=1e-4)


@pytest.mark.parametrize(("design", "chosen"), [*BLOCKADE, ("crossover", "t_mg")])
def test_search_equals_the_exact_values(spm_reference, design, chosen):
    reference = PebReference(spm_reference, design)
    peb = reference.fit(chosen)

    average = search_models(peb.prior, peb.posterior)

    np.testing.assert_allclose(average.mean, reference[f"{chosen}_search_Ep"].ravel(), atol=1e-5)
    np.testing.assert_allclose(average.variance, reference[f"{chosen}_search_var"].ravel(), atol=1e-6)
    np.testing.assert_allclose(average.probability, reference[f"{chosen}_search_Pp"].ravel(), atol=1e-3)


def test_the_published_five_way_comparison_equals_spm(spm_reference):
    reference = PebReference(spm_reference, "crossover")
    kinds = {"ampa": "tau_ampa", "gaba": "tau_gaba", "nmda": "tau_nmda", "mg": "blockade"}
    renamed = {old: f"{kind}:{old}" for chosen, kind in kinds.items() for old in reference.names(chosen)}
    names = tuple(renamed.get(name, name) for name in reference.prior.names)
    prior, *posteriors = (
        Gaussian(names, density.mean, density.covariance)
        for density in (reference.prior, *reference.posteriors)
    )
    design = pd.DataFrame(reference.design, columns=["Intercept", "drug"])
    question = Question(design, reference["subject_index"], ("drug",), tuple(renamed.values()), {})

    answer = answer_as_published(question, prior, posteriors)

    assert answer.models["model"].tolist() == [*kinds.values(), "all"]
    expected = reference["compare_paper_F"]
    np.testing.assert_allclose(answer.models["log_evidence"], expected - expected.max(), atol=1e-4)
    np.testing.assert_allclose(answer.effects["estimate"], reference["mg_Ep"].ravel(), atol=1e-6)
    np.testing.assert_allclose(answer.effects["averaged"], reference["mg_search_Ep"].ravel(), atol=1e-5)


def test_a_singular_posterior_acts_as_a_very_sharp_one(spm_reference):
    reference = PebReference(spm_reference, "crossover")
    prior, first = reference.prior.marginal(reference.names("mg")), reference.posteriors[0]

    def effects(floor):
        sharp = Gaussian(
            prior.names, first.marginal(prior.names).mean, np.full((2, 2), 1e-3) + floor * np.eye(2)
        )
        return fit_peb(
            prior, [sharp, *reference.posteriors[1:]], reference.design, ["mean", "drug"]
        ).posterior.mean

    np.testing.assert_allclose(effects(0.0), effects(1e-7), atol=1e-4)


@pytest.fixture
def faces(shared_data):
    def read(name):
        saved = loadmat(shared_data / "meeg/peb_meg_faces" / f"{name}.mat", simplify_cells=True)
        return saved[name[:3]]

    return read


def prior_and_posterior(peb):
    names = tuple(peb["Pnames"])
    prior = Gaussian(names, peb["M"]["pE"].toarray().ravel(), peb["M"]["pC"])
    return prior, Gaussian(names, peb["Ep"].toarray().ravel(), peb["Cp"])


@pytest.mark.parametrize("model", ["NoBackward", "NoForward", "NoLateral", "NoSelf", "Self"])
def test_reductions_of_a_real_group_fit_equal_matlab(faces, model):
    matlab = faces(f"BMA_PEB_Full_vs_{model}")

    average = average_models(*prior_and_posterior(faces("PEB_Full")), matlab["K"] > 0)

    np.testing.assert_allclose(average.log_evidence, matlab["F"], atol=1e-3)


def test_search_on_a_real_group_fit_equals_matlab(faces):
    average = search_models(*prior_and_posterior(faces("PEB_Full")))

    np.testing.assert_allclose(average.probability, faces("BMA_search_PEB_Full")["Pp"], atol=1e-3)


def test_the_group_fit_of_36_real_matlab_fits_equals_spm(shared_data):
    folder = shared_data / "meeg/ketamine_roving_eeg/spm"
    expected = loadmat(folder / "PEB_T_octave.mat", simplify_cells=True)["PEB"]
    saved = read_spm_fits([folder / "GCM_slim.mat"] * 36)

    peb = fit_peb(
        saved.prior.marginal(expected["Pnames"]),
        [fit.posterior for fit in saved.fits],
        expected["M"]["X"],
        ["mean", "ketamine"],
        sum(fit.free_energy for fit in saved.fits),
    )

    assert peb.free_energy == pytest.approx(expected["F"], abs=1e-4)
    np.testing.assert_allclose(peb.posterior.mean, expected["Ep"].toarray().T.ravel(), atol=1e-6)
    np.testing.assert_allclose(peb.posterior.covariance, expected["Cp"], atol=1e-7)
