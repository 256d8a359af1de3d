"""The sensor statistics' part of the report (the paper's Fig. 1)."""

from collections.abc import Collection, Iterator

import pandas as pd

from alzmodels.report.document import ESTIMATE_COLUMNS, Block, Listing, Picture, Section, Verdict
from alzmodels.studies.meg_dcm.sensor_statistics import CONTRASTS, SensorResults, SensorTest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_COLUMNS = [*ESTIMATE_COLUMNS, "unit", "people", "t", "dof", "p", "effect_size", "estimate_with_outliers"]


def sensor_estimates(results: SensorResults) -> pd.DataFrame:
    """Return each test's effect, and its arms' means."""
    rows = []
    for test in results.tests:
        contrast, found = CONTRASTS[test.kind], test.comparison
        analysis = f"sensor_{test.name}"
        rows.append(
            [
                *(analysis, "amplitude", found.estimate, found.lower, found.upper),
                *(f"{test.unit}, {contrast.effect}", found.n, found.t, found.dof, test.p, found.effect_size),
                test.with_outliers.estimate,
            ]
        )
        for arm, amplitudes in _arms(test).items():
            rows.append([analysis, f"mean:{arm}", amplitudes.mean(), None, None, test.unit, len(amplitudes)])
    return pd.DataFrame(
        [dict(zip(_COLUMNS, row, strict=False)) for row in rows], columns=_COLUMNS
    ).infer_objects()


def sensor_findings(results: SensorResults) -> list[str]:
    return [
        f"Mismatch amplitude at the sensors, {test.name} ({CONTRASTS[test.kind].effect}): "
        f"{found.estimate:+.3g} {test.unit} (95% interval {found.lower:+.3g} to {found.upper:+.3g}; "
        f"t({found.dof:.3g}) = {found.t:.2f}, {'one' if test.one_tailed else 'two'}-tailed p = {test.p:.2g}, "
        f"{'d' if CONTRASTS[test.kind].arms else 'r'} = {found.effect_size:.2f})."
        for test in results.tests
        for found in [test.comparison]
    ]


def sensor_verdicts(results: SensorResults) -> Iterator[Verdict]:
    if fragile := [test.name for test in results.tests if _turns_on_outliers(test)]:
        detail = (
            f"Whether the interval excludes zero depends on leaving out the outliers: {', '.join(fragile)}."
        )
        yield Verdict("Sensor statistics", "caution", detail)


def sensor_sections(
    results: SensorResults, pictures: list[Picture], settings: MegDcmSettings
) -> list[Section]:
    blocks: list[Block] = [*pictures]
    if results.tests:
        caption = (
            "Mismatch amplitudes. The response is negative, so a positive effect is a smaller response. "
            "Arms are means, and 'with outliers' is the estimate if nobody is left out."
        )
        blocks.append(Listing(caption, _summary(results)))
        if settings.data is None:
            blocks.append(
                "Effects were planted on the neural parameters, so the amplitudes have no planted value."
            )
    blocks += [f"No sensor result for {name}. {reason}" for name, reason in results.skipped.items()]
    return [Section("Mismatch response at the sensors", blocks)] if blocks else []


def sensor_methods(results: SensorResults, kinds: Collection[str], settings: MegDcmSettings) -> list[str]:
    if not results.tests:
        return []
    options, published = settings.mismatch, settings.method == "paper"
    reference = " and ".join(options.reference) or "that of the files"
    waveforms = {
        "grad": "Planar gradiometers were combined in pairs, baseline-corrected and averaged over "
        "locations, and the deviant was then subtracted from the repeated tones.",
        "mag": "Magnetometers were rectified, baseline-corrected and averaged, and the deviant was then "
        "subtracted from the repeated tones.",
        "eeg": f"The repeated tones were subtracted from the deviant at {', '.join(options.channels)} "
        f"(reference: {reference}).",
    }
    tests = (
        "Student's t-tests, one-tailed for disease" if published else "two-tailed paired or Welch's t-tests"
    )
    repeated = " or ".join(sorted(set(results.recordings["repeated"]) - {""}))
    return [
        f"{' '.join(text for kind, text in waveforms.items() if kind in kinds)} The repeated tones were: "
        f"{repeated}. The amplitude was the mean at {options.window_ms[0]:g}-{options.window_ms[1]:g} ms. "
        "People were left out who lay more than three scaled median absolute deviations from their group's "
        f"median at {'their first' if published else 'every'} session. Sessions were joined by participant "
        f"and compared by {tests}; slopes were fitted by least squares."
    ]


def _summary(results: SensorResults) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "analysis": test.name,
            "arms": ", ".join(f"{arm} {amplitudes.mean():.4g}" for arm, amplitudes in _arms(test).items()),
            "estimate": test.comparison.estimate,
            "lower": test.comparison.lower,
            "upper": test.comparison.upper,
            "with outliers": test.with_outliers.estimate,
            "unit": test.unit,
            "people": test.comparison.n,
        }
        for test in results.tests
    )


def _arms(test: SensorTest) -> dict[str, pd.Series]:
    return {
        arm: test.points.loc[test.points["x"] == x, "amplitude"]
        for x, arm in enumerate(CONTRASTS[test.kind].arms)
    }


def _turns_on_outliers(test: SensorTest) -> bool:
    return (test.comparison.p < 0.05) != (test.with_outliers.p < 0.05)
