"""The sensor statistics' part of the report (the paper's Fig. 1), and of the participants' page."""

from collections.abc import Iterator, Sequence

import pandas as pd

from alzmodels.evoked.conditions import DEVIANT
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import ESTIMATE_COLUMNS, Block, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm.sensor_figures import draw_amplitudes, draw_responses
from alzmodels.report.meg_dcm.sensor_words import (
    SIGNIFICANCE,
    arm_amplitudes,
    sign_words,
    window_advice,
    window_words,
)
from alzmodels.report.numbers import listed, number, p_value, p_words, with_interval
from alzmodels.studies.meg_dcm.sensor_amplitudes import amplitude_column
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults
from alzmodels.studies.meg_dcm.sensor_tests import SensorEffect, SensorTest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_COLUMNS = [
    *ESTIMATE_COLUMNS,
    *("unit", "people", "t", "dof", "p", "effect_size", "estimate_with_outliers", "p_corrected"),
]


def sensor_estimates(results: SensorResults) -> pd.DataFrame:
    """Return each test's effects, and its arms' means."""
    rows = []
    for test in results.tests:
        analysis, several = f"sensor_{test.name}", len(test.design.question.tested) > 1
        for effect in test.effects:
            found, term = effect.comparison, f"{effect.name}:" * several + amplitude_column(effect.condition)
            rows.append(
                [
                    *(analysis, term, found.estimate, found.lower, found.upper),
                    *(f"{test.unit}, {test.design.unit_of(effect.name)}", found.n, found.t, found.dof),
                    *(effect.p, found.effect_size, effect.with_outliers.estimate, effect.p_corrected),
                ]
            )
        for arm, amplitudes in arm_amplitudes(test).items():
            rows.append([analysis, f"mean:{arm}", amplitudes.mean(), None, None, test.unit, len(amplitudes)])
    return pd.DataFrame(
        [dict(zip(_COLUMNS, row, strict=False)) for row in rows], columns=_COLUMNS
    ).infer_objects()


def sensor_verdicts(results: SensorResults, settings: MegDcmSettings) -> Iterator[Verdict]:
    concerns = [f"'{test.design.title}': {note}" for test in results.tests for note in test.design.notes]
    fragile = [
        f"'{test.design.title}'" for test in results.tests if any(map(_turns_on_outliers, test.effects))
    ]
    if fragile:
        concerns.append(f"In {listed(fragile)}, the conclusion depends on leaving out the outliers.")
    if results.tests:
        concerns += window_advice(results, settings)
    if concerns:
        yield Verdict("The tests at the sensors are sound", "caution", " ".join(concerns))


def sensor_sections(
    results: SensorResults, pictures: list[Picture], settings: MegDcmSettings
) -> list[Section]:
    blocks: list[Block] = [*pictures, *window_advice(results, settings)]
    if results.tests:
        caption = f"Effects on the mismatch amplitude, {window_words(settings)}. {sign_words(results.tests)}"
        blocks.append(
            Listing(caption, _summary([(test, one) for test in results.tests for one in test.effects]))
        )
        if settings.data is None:
            blocks.append(
                "Effects were planted on the neural parameters, so the amplitudes have no planted value."
            )
    blocks += [
        f"The {name} analysis has no result here. {reason}" for name, reason in results.skipped.items()
    ]
    if results.withheld:
        blocks.append(
            f"What would describe a group of fewer than {SMALLEST_GROUP} people is withheld from this "
            f"report, and is in participants.html: {listed(results.withheld)}."
        )
    return [Section("Mismatch response at the sensors", blocks)] if blocks else []


def sensor_exclusions(results: SensorResults, recordings: pd.DataFrame) -> list[Block]:
    if not results.tests:
        return []
    outliers = recordings.loc[results.recordings["outlier"], "participant"].nunique()
    return [
        f"People left out of the sensor statistics alone, as outliers: {outliers}. "
        f"Recordings without an amplitude: {results.recordings['amplitude'].isna().sum()}."
    ]


def sensor_people(
    results: SensorResults, recordings: pd.DataFrame, settings: MegDcmSettings
) -> list[Section]:
    """Return each person's amplitude, and all that the report withholds."""
    blocks: list[Block] = [*draw_amplitudes(results, settings)]
    if few := [one for one in results.averages if one.people < SMALLEST_GROUP]:
        blocks.append(draw_responses(few, settings, draft=True))
    if withheld := [(test, one) for test in results.tests for one in test.effects if not one.shareable]:
        caption = f"Withheld from the report, as they describe fewer than {SMALLEST_GROUP} people"
        blocks.append(Listing(caption, _summary(withheld)))
    measured = recordings[["participant", "session"]].join(results.recordings[["amplitude", "unit"]])
    reasons = results.recordings["note"].mask(results.recordings["outlier"], "An outlier in their group.")
    if len(left_out := measured.assign(reason=reasons)[reasons != ""]):
        blocks.append(Listing("Left out of the sensor statistics", left_out.rename(columns=str.capitalize)))
    return [Section("Mismatch amplitudes", blocks)] if blocks else []


def _summary(effects: Sequence[tuple[SensorTest, SensorEffect]]) -> pd.DataFrame:
    table = pd.DataFrame([_row(test, effect) for test, effect in effects])
    return table.loc[:, (table != "").any()]


def _row(test: SensorTest, effect: SensorEffect) -> dict[str, object]:
    design, found, means = test.design, effect.comparison, ""
    if design.arms and effect.condition == DEVIANT:
        amplitudes = arm_amplitudes(test)
        means = " and ".join(number(amplitudes[design.arms[arm]].mean()) for arm in design.pairs[effect.name])
    condition = f"{effect.condition}: " * any(one.condition != DEVIANT for one in test.effects)
    adjusted = f", adjusted for {listed(design.adjusted)}" * bool(design.adjusted)
    corrected = f" ({p_value(effect.p_corrected)} corrected)" * (len(test.effects) > 1)
    p = "one-tailed " * test.one_tailed + p_words(effect.p) + corrected
    lost_outliers = effect.with_outliers.n != found.n
    return {
        "Analysis": design.title,
        "Comparison": condition + design.unit_of(effect.name) + adjusted,
        "Unadjusted means": means,
        "Effect (95% interval)": with_interval(found.estimate, found.lower, found.upper, "+.3g", test.unit),
        "Test": f"t({found.dof:.3g}) = {found.t:.2f}, {p}",
        "With outliers": number(effect.with_outliers.estimate, "+.3g") * lost_outliers,
        "People": found.n,
    }


def _turns_on_outliers(effect: SensorEffect) -> bool:
    return (effect.comparison.p < SIGNIFICANCE) != (effect.with_outliers.p < SIGNIFICANCE)
