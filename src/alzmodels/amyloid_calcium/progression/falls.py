"""Find the visits after treatment by their fall, which no course of the disease makes."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.progression.design import Design, design_of

_FALL_SDS, _LEAST_SHARE_LOST = 2.5, 0.3
_CHANCE_OF_EXCESS = 0.01
_FEWEST_STEPS = 10
_SD_PER_MEDIAN_DEVIATION = 1.4826


def set_aside_falls(cohort: Cohort, fitted: tuple[Design, float] | None = None) -> Cohort:
    """Set aside each person's visits from a lasting fall onward.

    A fall starts from a positive value, takes 30% of it, and is 2.5 SDs of the change between two visits.
    Errors go both ways, so nothing is set aside unless such falls clearly outnumber rises as large. New
    people may be too few to show that, so ``fitted`` gives a fit's design and its SD of one measurement.
    """
    design = fitted[0] if fitted else design_of(cohort)
    visits, assay = design.lay_out(cohort), design.assay
    burden = (
        assay.direction * (visits.signal - np.take(design.tracer_shifts or (0,), visits.tracer)) / assay.span
    )
    before = pd.Series(burden).groupby(visits.person).shift().to_numpy()
    highest_since = pd.Series(burden[::-1]).groupby(visits.person[::-1]).cummax().to_numpy()[::-1]
    steps = (burden - before)[np.maximum(burden, before) > assay.threshold_burden]
    if fitted:
        limit = _FALL_SDS * np.sqrt(2) * fitted[1] / assay.span
    elif steps.size < _FEWEST_STEPS:
        return cohort
    else:
        usual = np.median(steps)
        limit = _FALL_SDS * _SD_PER_MEDIAN_DEVIATION * np.median(np.abs(steps - usual))
        falls, rises = np.sum(steps < -limit), np.sum(steps > 2 * max(usual, 0) + limit)
        if bdtrc(falls - 1, falls + rises, 0.5) > _CHANCE_OF_EXCESS:
            return cohort
    fell = (before > assay.threshold_burden) & (
        before - highest_since > np.maximum(limit, _LEAST_SHARE_LOST * before)
    )
    return cohort.after_treatment(
        pd.Series(fell).groupby(visits.person).cummax().to_numpy(), "after a lasting fall, as on treatment"
    )
