"""The report's account of the published recipe."""

import pandas as pd

from alzmodels.amyloid_calcium.inference.priors import paper_priors
from alzmodels.amyloid_calcium.paper.fit import FIGURE_5_STARTS, PUBLISHED, PaperFit
from alzmodels.amyloid_calcium.rates import TABLE_1
from alzmodels.report.adni_sde.cohort_sections import predictive_listing
from alzmodels.report.adni_sde.estimates import LIMITS
from alzmodels.report.adni_sde.verdicts import uninformed, width_over_prior
from alzmodels.report.adni_sde.wording import RATES
from alzmodels.report.document import Listing, Picture, Section
from alzmodels.report.numbers import number, with_interval
from alzmodels.studies.adni_sde.study import Study


def findings(study: Study, fit: PaperFit) -> list[str]:
    vague = uninformed(fit.posterior, paper_priors())
    informed = [name for name in PUBLISHED if name not in vague]
    amyloid, calcium = fit.figure_5[:, 0, 1], fit.figure_5[0, 1, 1]
    found = [
        f"By the paper's recipe, in {len(study.inputs.cohort.first_visits):,} patients, amyloid is cleared "
        f"at {with_interval(*fit.posterior.summary().loc['k1', LIMITS])} a year (95% interval); the paper "
        f"prints {PUBLISHED['k1']:g}. The data inform {len(informed) or 'none'} of the equations' nine "
        "rates.",
        "The other rates repeat their priors, which are centred on the paper's Table 1, so their agreement "
        "with it is no finding.",
        f"From {FIGURE_5_STARTS[1]:g} nM, the fitted amyloid is {with_interval(*amyloid[:, -1])} nM after "
        f"30 years, and the implied calcium peaks at {number(calcium.max() * 1e-9)} mol/L. Resting calcium "
        "is about 0.0000001 mol/L.",
    ]
    if study.inputs.truth:
        found.append(
            "The synthetic cohort follows the default model, so none of the planted values is a target of "
            "this fit."
        )
    return found


def sections(fit: PaperFit, pictures: dict[str, Picture]) -> list[Section]:
    summary = fit.posterior.summary()
    table = {
        "Parameter": [
            f"{RATES[name]} ({name})" if name in PUBLISHED else "Measurement SD" for name in summary.index
        ],
        "Its Table 1": [f"{getattr(TABLE_1, name):g}" if name in PUBLISHED else "" for name in summary.index],
        "Its estimate": [f"{PUBLISHED[name]:g}" if name in PUBLISHED else "" for name in summary.index],
        "Here (95%)": [with_interval(*row) for row in summary[LIMITS].to_numpy()],
        "Width over prior": width_over_prior(fit.posterior, paper_priors()).map("{:.2f}".format),
        "R-hat": summary["r_hat"].map("{:.3f}".format),
        "Effective draws": summary["effective_draws"].round().astype(int),
    }
    note = (
        "The published estimates come from ADNI and have no intervals. Together they give the equations a "
        "single, low fixed point, and so no disease state. Each patient's trajectory is in "
        "participants.html and trajectories.csv."
    )
    listing = Listing("The paper's recipe: published estimates beside these", pd.DataFrame(table))
    return [
        Section(
            "The paper's recipe", [pictures["paper_fit"], listing, note, predictive_listing(fit.predictive)]
        )
    ]
