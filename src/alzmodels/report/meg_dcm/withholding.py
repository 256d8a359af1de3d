"""Keeps the effects of groups too small to hide in out of the report, and puts them on the private pages."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from alzmodels.evoked.conditions import DEVIANT
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import Block, Listing
from alzmodels.report.meg_dcm.model_words import capitalised, change_words, parameter_words
from alzmodels.studies.meg_dcm.analyses import Design
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults

WITHHELD = (
    f"It would describe a group of fewer than {SMALLEST_GROUP} people, so it is withheld from this report. "
    "It is in participants.html."
)


def shareable_groups(results: GroupResults) -> GroupResults:
    """Return the results without the analyses, and the effects, that describe too few people."""
    return replace(
        results,
        analyses=tuple(_without_small_groups(one) for one in results.analyses if one.design.shareable),
        skipped=results.skipped
        | {one.design.name: WITHHELD for one in results.analyses if not one.design.shareable},
    )


def shareable_sensors(results: SensorResults) -> SensorResults:
    """Return the results without the tests, arms and studies that describe too few people."""
    tests, withheld = [], list(results.withheld)
    for test in results.tests:
        effects = tuple(effect for effect in test.effects if effect.shareable)
        if not effects or effects[0].condition != DEVIANT:
            withheld.append(f"'{test.design.title}'")
            continue
        if len(effects) < len(test.effects):
            withheld.append(f"part of '{test.design.title}'")
        arms = [
            arm for one in effects if one.condition == DEVIANT for arm in test.design.pairs.get(one.name, ())
        ]
        kept = (test.points["x"].isin(arms) | (not arms)).to_numpy()
        tests.append(replace(test, effects=effects, points=test.points[kept], waveforms=test.waveforms[kept]))
    averages = [study for study in results.averages if study.people >= SMALLEST_GROUP]
    if len(averages) < len(results.averages):
        withheld.append("the mean responses" + " of some studies" * bool(averages))
    return replace(results, tests=tests, withheld=tuple(withheld), averages=averages)


def withholding_notes(design: Design) -> list[str]:
    """Say, of an analysis that is shown, that some of its effects are not."""
    if not design.withheld:
        return []
    return [
        f"Effects that would describe a group of fewer than {SMALLEST_GROUP} people are withheld. "
        "They are allowed for, and are in participants.html."
    ]


def withheld_effects(results: GroupResults, labels: Mapping[str, str] = {}) -> list[Block]:
    """List what `shareable_groups` takes out, for the participants' page."""
    rows = [
        {
            "Analysis": one.design.title,
            "Covariate": "the mean" if row.covariate == "Intercept" else row.covariate,
            "What": capitalised(parameter_words(row.parameter, labels)),
            "Change (95% interval)": change_words(row.estimate, row.lower, row.upper, row.parameter),
        }
        for one in results.analyses
        if one.design.withheld
        for row in one.answer.effects[_is_withheld(one) | (not one.design.shareable)].itertuples()
    ]
    caption = f"Effects withheld from the report, as they describe fewer than {SMALLEST_GROUP} people"
    return [Listing(caption, pd.DataFrame(rows))] if rows else []


def _is_withheld(result: AnalysisResult) -> pd.Series:
    return result.answer.effects["covariate"].isin(result.design.withheld)


def _without_small_groups(result: AnalysisResult) -> AnalysisResult:
    answer, common = result.answer, result.answer.common
    common = None if common is None else common[~common["covariate"].isin(result.design.withheld)]
    return replace(
        result, answer=replace(answer, effects=answer.effects[~_is_withheld(result)], common=common)
    )
