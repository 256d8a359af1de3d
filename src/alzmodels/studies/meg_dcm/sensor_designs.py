"""The group analyses, as the classical tests at the sensors take them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.studies.meg_dcm.analyses import Design, plan_analyses
from alzmodels.studies.meg_dcm.group_options import Analysis, GroupOptions
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_ANY_PARAMETER = ["blockade:any"]
_PAIRED_KINDS = ("crossover", "progression")
_LEAST_SHARE_WITHIN = 0.2  # a treatment's is a third or more; that of age over a few years, under a tenth


def sensor_designs(recordings: pd.DataFrame, settings: MegDcmSettings) -> list[Design]:
    """Return the user's own analyses, and the ready-made ones that these do not replace by name."""
    levels, adjust = settings.reference_levels, settings.method == "default"
    own = {
        name: Analysis(formula=one.formula, rows=one.rows, effect=one.effect)
        for name, one in (settings.analyses or {}).items()
    }
    wanted = [GroupOptions(analyses=own, reference_levels=levels)] if own else []
    plans = [
        plan_analyses(recordings, options, "default", _ANY_PARAMETER, adjust=adjust)
        for options in (*wanted, GroupOptions(reference_levels=levels))
    ]
    return [
        _follow_up_against_baseline(design) if design.kind == "progression" else design
        for plan in plans
        for design in plan.designs
        if design.kind == "custom" or design.kind not in own
    ]


def is_paired(design: Design) -> bool:
    """Whether people are compared with themselves: a fair share of what is tested varies within them."""
    tested = design.question.design[list(design.question.tested)]
    within = tested - tested.groupby(design.question.people).transform("mean")
    return design.kind in _PAIRED_KINDS or bool(within.var().sum() > _LEAST_SHARE_WITHIN * tested.var().sum())


def places(design: Design) -> np.ndarray:
    """Return each recording's position in the design's arms, or else its value of the first tested column."""
    tested = design.question.design[list(design.question.tested)].to_numpy()
    return tested @ np.arange(1.0, len(design.arms)) if design.arms else tested[:, 0]


def _follow_up_against_baseline(design: Design) -> Design:
    matrix = design.question.design
    question = replace(design.question, design=matrix.assign(years=np.sign(matrix["years"])))
    return replace(design, question=question, arms=("baseline", "follow-up"), unit="follow-up minus baseline")
