from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.errors import InputError
from alzmodels.report.meg_dcm.group import group_part
from alzmodels.report.meg_dcm.group_estimates import group_estimates
from alzmodels.report.meg_dcm.group_figures import draw_group
from alzmodels.report.meg_dcm.withholding import shareable_groups, withheld_effects
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import infer_saved_groups
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.spm_fits import SavedFit, SavedFits

NAMES = ("blockade:left",)
PEOPLE = pd.DataFrame(
    {
        "participant": range(24),
        "patient": [0, 1] * 12,
        "site": ["secret"] * 2 + ["york"] * 12 + ["bath"] * 10,
        "rare": [1] * 4 + [0] * 20,
        "enough": [1] * 5 + [0] * 19,
        "dose": [5, 10, 20] + [0] * 21,
    }
)


def planned(analysis, reference="york"):
    settings = MegDcmSettings(
        data="manifest.csv", analyses={"a": analysis}, reference_levels={"site": reference}
    )
    return settings, plan_analyses(PEOPLE, settings, "default", NAMES)


@pytest.mark.parametrize(
    ("analysis", "reference", "withheld", "shareable"),
    [
        ("patient + enough", "york", set(), True),
        ("patient + site", "york", {"site[T.secret]"}, True),
        ("site", "york", {"site[T.secret]", "secret - bath"}, True),
        ("site", "secret", {"Intercept", "site[T.york]", "site[T.bath]", "york - bath"}, False),
        ("rare", "york", {"rare"}, False),
        ("I(1 - rare)", "york", {"Intercept", "I(1 - rare)"}, False),
        ("dose", "york", {"dose"}, False),
        ("patient * enough", "york", {"Intercept", "patient", "enough", "patient:enough"}, False),
        ({"formula": "1", "rows": "rare == 1"}, "york", {"Intercept"}, False),
    ],
)
def test_a_column_is_withheld_when_it_describes_under_five_people(analysis, reference, withheld, shareable):
    (design,) = planned(analysis, reference)[1].designs

    assert (design.withheld, design.shareable) == (withheld, shareable)


def test_a_group_that_failed_fits_make_small_is_withheld():
    (design,) = planned("enough")[1].designs

    assert not design.keeping(np.arange(24) != 0).shareable


@pytest.mark.parametrize(("formula", "shown"), [("patient + site", True), ("site", True), ("rare", False)])
def test_a_small_group_is_on_the_private_page_alone(formula, shown):
    settings, plan = planned(formula)
    means = np.random.default_rng(0).normal(0, 0.1, (24, 1))
    fits = tuple(SavedFit(Gaussian(NAMES, mean, np.eye(1) / 400), 0.0) for mean in means)
    saved = SavedFits(Gaussian(NAMES, np.zeros(1), np.eye(1) / 64), fits)
    results = infer_saved_groups(plan, saved, "default")

    study = SimpleNamespace(groups=results, power=None, settings=settings, saved=saved)
    part = group_part(study, draw_group(study))

    with pd.option_context("display.max_rows", None, "display.max_columns", None):
        assert "secret" not in repr(part)
        assert "fewer than 5 people" in repr(part)
    terms = group_estimates(shareable_groups(results), None, settings)["term"]
    assert terms.empty != shown
    assert not any("secret" in term for term in terms)
    assert {"site[T.secret]", "rare"} & set(withheld_effects(results)[0].frame["Covariate"])


def test_an_error_names_a_term_and_not_its_level():
    settings = MegDcmSettings(
        analyses={"a": "site + home"}, reference_levels={"site": "york", "home": "york"}
    )
    with pytest.raises(InputError, match="'home' follows from") as raised:
        plan_analyses(PEOPLE.assign(home=PEOPLE["site"]), settings, "default", NAMES)
    assert "bath" not in str(raised.value)
