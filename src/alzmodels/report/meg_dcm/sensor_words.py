"""The sensor statistics in the reader's words: findings, signs and methods text."""

from collections.abc import Sequence

import pandas as pd

from alzmodels.evoked.conditions import DEVIANT, STANDARD
from alzmodels.evoked.mismatch import is_reference, mismatch_of
from alzmodels.evoked.options import SensorKind
from alzmodels.report.numbers import listed, number, p_words
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults
from alzmodels.studies.meg_dcm.sensor_tests import SensorEffect, SensorTest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

SIGNIFICANCE = 0.05
_USUAL_MS = (100.0, 275.0)  # where a mismatch negativity peaks
_COVARIATES = {"severity": "MMSE", "ageing": "age"}


def subtraction(kinds: Sequence[SensorKind]) -> str:
    """Say which way round the mismatch is taken."""
    ways = {"eeg": "deviant minus standard", "meg": "standard minus deviant field strength"}
    present = {"eeg" if kind == "eeg" else "meg" for kind in kinds}
    if len(present) == 1:
        return ways[present.pop()]
    return f"{ways['eeg']} in EEG, and {ways['meg']} in MEG"


def window_words(settings: MegDcmSettings) -> str:
    return "{:g} to {:g} ms".format(*settings.mismatch.window_ms)


def arm_amplitudes(test: SensorTest) -> dict[str, pd.Series]:
    return {
        test.design.arms[int(x)]: own for x, own in test.points.groupby("x")["amplitude"] if test.design.arms
    }


def common_sign(test: SensorTest) -> int:
    """Return the sign of the mismatch amplitude, or 0 where the arms' means differ in sign."""
    means = [own.mean() for own in arm_amplitudes(test).values()] or [test.points["amplitude"].mean()]
    return int(min(means) > 0) - int(max(means) < 0)


def sign_words(tests: Sequence[SensorTest]) -> str:
    """Say what a positive effect means, from the signs that the responses have in this study."""
    meanings = {
        -1: "the mismatch is negative, so a positive effect is a smaller response",
        1: "the mismatch is positive, so a positive effect is a larger response",
        0: "the mismatch differs in sign between the arms",
    }
    titles: dict[int, list[str]] = {}
    for test in tests:
        titles.setdefault(common_sign(test), []).append(f"'{test.design.title}'")
    if len(titles) == 1:
        return f"In this window {meanings[next(iter(titles))]}."
    return " ".join(f"In {listed(names)} {meanings[sign]}." for sign, names in titles.items())


def window_advice(results: SensorResults, settings: MegDcmSettings) -> list[str]:
    """Say where a study's mismatch peaks, if the window misses it. It is blind to the arms."""
    advice = []
    for study in results.averages:
        mismatch = pd.Series(
            mismatch_of(study.waveforms[0], study.waveforms[-1:], study.kind), study.times_ms
        )
        usual, inside = (mismatch.loc[start:end] for start, end in (_USUAL_MS, settings.mismatch.window_ms))
        if usual.notna().any() and -usual.min() > max(mismatch.abs().max() / 2, 2 * abs(inside.mean())):
            advice.append(
                f"The mean mismatch{f' of {study.study}' * bool(study.study)} peaks at "
                f"{usual.idxmin():.0f} ms, and the window of {window_words(settings)} holds under half "
                "of it. Set meg_dcm.mismatch.window_ms to suit your paradigm."
            )
    return advice


def finding(test: SensorTest, effect: SensorEffect) -> str:
    design, found = test.design, effect.comparison
    size = f"{number(found.estimate, '+.3g')} {test.unit}"
    if design.unit.startswith("per "):
        size += f" {design.unit}"
    where = f" in '{design.title}'" if design.kind == "custom" or design.name != design.kind else ""
    adjusted = f", adjusted for {listed(design.adjusted)}" if design.adjusted else ""
    kind_of_p = "one-tailed " * test.one_tailed + "corrected " * (len(test.effects) > 1)
    p = kind_of_p + p_words(effect.p_corrected)
    return (
        f"At the sensors, the mismatch response {_claim(test, effect)}{where}{adjusted}: {size} "
        f"(95% interval {number(found.lower, '+.3g')} to {number(found.upper, '+.3g')}; {p})."
    )


def _claim(test: SensorTest, effect: SensorEffect) -> str:
    design, clear = test.design, effect.p_corrected < SIGNIFICANCE
    growth = common_sign(test) * effect.comparison.estimate
    if design.arms:
        arm, baseline = (design.arms[place] for place in design.pairs[effect.name])
        if clear and growth:
            return f"was {'larger' if growth > 0 else 'smaller'} for {arm} than for {baseline}"
        return f"{'differed' if clear else 'did not clearly differ'} between {arm} and {baseline}"
    if effect.name == design.question.design.columns[0]:
        return "differed from zero" if clear else "did not clearly differ from zero"
    return (
        f"{'changed' if clear else 'did not clearly change'} with {_COVARIATES.get(design.kind, effect.name)}"
    )


def sensor_findings(results: SensorResults, settings: MegDcmSettings) -> list[str]:
    """State each effect on the deviant, in the user's own analyses where there are some."""
    return [
        finding(test, effect)
        for test in results.tests
        if settings.analyses is None or test.design.kind == "custom"
        for effect in test.effects
        if effect.condition == DEVIANT
    ]


def sensor_methods(results: SensorResults, settings: MegDcmSettings) -> list[str]:
    if not results.averages:
        return []
    options, published = settings.mismatch, settings.method == "paper"
    reference = listed(options.reference)
    if is_reference(options, "recorded"):
        reference = "each file's own reference"
    elif is_reference(options, "average", ""):
        reference = "the mean of the electrodes that 90% of the recordings had (interpolated in the rest)"
    waveforms = {
        "grad": "Planar gradiometers were combined in pairs, baseline-corrected and averaged over "
        "locations, and the deviant was then subtracted from the standard.",
        "mag": "Magnetometers were rectified, baseline-corrected and averaged, and the deviant was then "
        "subtracted from the standard.",
        "eeg": f"The standard was subtracted from the deviant at {listed(options.channels)}, "
        f"against {reference}.",
    }
    sentences = [waveforms[kind] for kind in dict.fromkeys(one.kind for one in results.averages)]
    for tones in dict.fromkeys(one.repeated for one in results.averages if one.repeated != (STANDARD,)):
        numbers = listed([name.split()[-1] for name in tones])
        sentences.append(f"Where the files had them, repetitions {numbers} were averaged as the standard.")
    sentences.append(
        f"The amplitude was the mean from {window_words(settings)}. The sensor tests left out people "
        "who lay more than three scaled median absolute deviations from their group's median"
        + (" at their first session." if published else ", and from the whole study's, at every session.")
    )
    return [" ".join([*sentences, *_test_methods(results.tests, published)])]


def _test_methods(tests: Sequence[SensorTest], published: bool) -> list[str]:
    sentences = []
    for test in tests:
        adjusted = bool(test.design.adjusted)
        if test.paired and (adjusted or not test.design.arms):
            name = "least squares within people, with bias-reduced cluster-robust errors"
        elif test.paired:
            name = "a paired t-test"
        elif not test.design.arms:
            name = "least squares"
        elif adjusted:
            name = "analysis of covariance" + ", with a variance for each arm" * (not published)
        else:
            name = "Student's t-test" if published else "Welch's t-test"
        sentences.append(
            f"'{test.design.title}' was tested by {name} ({'one' if test.one_tailed else 'two'}-tailed"
            + f"; adjusted for {listed(test.design.adjusted)}" * adjusted
            + "; Holm's correction over its comparisons" * (len(test.effects) > 1)
            + ")."
        )
    return sentences
