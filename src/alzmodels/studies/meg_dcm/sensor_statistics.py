"""The mismatch response across a study: each recording's amplitude, the outliers, and the classical tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked import statistics
from alzmodels.evoked.conditions import DEVIANT, REPETITIONS, STANDARD
from alzmodels.evoked.mismatch import UNITS, mismatch_of, window_amplitude
from alzmodels.evoked.statistics import Comparison
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.analyses import MIN_PEOPLE, Design, plan_analyses
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.covariates import coded_covariates
from alzmodels.studies.meg_dcm.group_options import GroupOptions
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.small_groups import revealing_columns

_FEWEST_FOR_OUTLIERS = 5
_MOST_IMBALANCE = 0.35
_AVERAGE_REFERENCE, _OTHER_REFERENCE = 0.02, 0.3  # common shares that leave no doubt


@dataclass(frozen=True)
class Contrast:
    """What a ready-made analysis compares. One without ``arms`` is a regression on its covariate."""

    covariate: str
    effect: str
    arms: tuple[str, ...] = ()
    paired: bool = False
    published_one_tailed: bool = False  # that disease makes the response less negative


CONTRASTS = {
    "crossover": Contrast("drug", "drug minus placebo", ("placebo", "drug"), paired=True),
    "parallel": Contrast("drug", "drug minus placebo", ("placebo", "drug")),
    "diagnosis": Contrast(
        "patient", "patient minus control", ("controls", "patients"), published_one_tailed=True
    ),
    "progression": Contrast("follow_up", "follow-up minus baseline", ("baseline", "follow-up"), True, True),
    "severity": Contrast("mmse", "per MMSE point"),
    "ageing": Contrast("decades", "per decade"),
}


@dataclass(frozen=True)
class SensorTest:
    """One analysis of the amplitudes.

    Attributes
    ----------
    comparison, with_outliers
        The test without the outlying people, and with them.
    p
        Two-tailed, unless ``one_tailed``.
    points
        One row for each person in each arm: ``participant``, the covariate ``x`` and the ``amplitude``.
    waveforms
        ``[point, time]``, over ``times_ms``.
    """

    name: str
    kind: str
    unit: str
    comparison: Comparison
    with_outliers: Comparison
    p: float
    one_tailed: bool
    points: pd.DataFrame
    times_ms: np.ndarray
    waveforms: np.ndarray

    @property
    def shareable(self) -> bool:
        """Whether each arm, or the people on either side of a two-valued covariate, are enough to hide in."""
        people = self.points["participant"].to_numpy()
        design = self.points[["x"]].assign(mean=1.0)[["mean", "x"]]
        return not revealing_columns(design, people, [["x"]])


@dataclass(frozen=True)
class SensorResults:
    """The tests, and what they were made from.

    Attributes
    ----------
    recordings
        Each one's ``amplitude``, its ``unit``, the conditions that stood for the ``repeated`` tone and its
        ``outlier`` mark; or else a ``note`` on why it has none.
    """

    recordings: pd.DataFrame
    tests: list[SensorTest]
    skipped: dict[str, str]


def compare_mismatch(
    manifest: Manifest, records: Sequence[Record], settings: MegDcmSettings
) -> SensorResults:
    """Measure each recording's mismatch response, and test it as the ready-made analyses would."""
    if not records:
        return SensorResults(pd.DataFrame(), [], {})
    frame = coded_covariates(manifest.recordings, settings).reindex(
        columns=["drug", "patient", "years", "mmse", "age"]
    )
    frame = frame.join(manifest.recordings[["participant", "study"]])
    frame = frame.assign(follow_up=np.sign(frame["years"]), decades=frame["age"] / 10)
    measured, waveforms = _measure(manifest, records, settings)
    frame = frame.join(measured)
    frame["outlier"] = _outlying_people(frame, settings.method)
    tests, skipped = [], {}
    ready_made = GroupOptions(reference_levels=settings.reference_levels)
    for design in plan_analyses(manifest.recordings, ready_made, "default", ["blockade:any"]).designs:
        try:
            tests.append(_analyse(design, frame, records, waveforms, settings.method))
        except InputError as error:
            skipped[design.name] = str(error)
    return SensorResults(frame[["amplitude", "unit", "repeated", "outlier", "note"]], tests, skipped)


def _measure(
    manifest: Manifest, records: Sequence[Record], settings: MegDcmSettings
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Within a study, use one kind of sensor and the same repetitions, so that amplitudes compare."""
    rows = [
        {"amplitude": np.nan, "unit": "", "repeated": "", "note": one.problem or one.response_problem}
        for one in records
    ]
    waveforms = [np.empty(0)] * len(records)
    for study in manifest.recordings.groupby("study").indices.values():
        kinds = {index: kind for index in study if (kind := records[index].kind) and records[index].responses}
        usual = max(Counter(kinds.values()).items(), key=lambda pair: pair[1], default=(None,))[0]
        alike = [records[index] for index, kind in kinds.items() if kind == usual]
        shared = [name for name in REPETITIONS if all(name in one.responses for one in alike)] or [STANDARD]
        for index, kind in kinds.items():
            if kind != usual:
                rows[index]["note"] = "Most of its study was recorded with another kind of sensor."
                continue
            responses, (unit, per_si) = records[index].responses, UNITS[kind]
            repeated = np.array([responses[name] for name in shared])
            waveforms[index] = per_si * mismatch_of(responses[DEVIANT], repeated, kind)
            amplitude = window_amplitude(waveforms[index], records[index].times_s, settings.mismatch.window_s)
            rows[index] |= {"amplitude": amplitude, "unit": unit, "repeated": ", ".join(shared)}
    return pd.DataFrame(rows), waveforms


def _outlying_people(frame: pd.DataFrame, method: Method) -> pd.Series:
    """Mark people who are outlying among their like at every session; under ``paper``, at their first."""
    measured = frame.dropna(subset="amplitude").sort_values(["follow_up", "drug"], kind="stable")
    alike = measured.groupby(["study", "drug", "patient", "follow_up"], dropna=False)["amplitude"]
    outlying = alike.transform(
        lambda own: statistics.is_outlying(own.to_numpy()) & (len(own) >= _FEWEST_FOR_OUTLIERS)
    )
    by_person = outlying.astype(bool).groupby([measured["study"], measured["participant"]])
    return by_person.transform("first" if method == "paper" else "all").reindex(frame.index, fill_value=False)


def _analyse(
    design: Design,
    frame: pd.DataFrame,
    records: Sequence[Record],
    waveforms: list[np.ndarray],
    method: Method,
) -> SensorTest:
    contrast = CONTRASTS[design.kind]
    own = frame.assign(x=frame[contrast.covariate]).loc[design.rows].dropna(subset="amplitude")
    if own.empty:
        raise InputError(frame.loc[design.rows[0], "note"])
    _refuse_mixed_references([records[row] for row in own.index])
    if contrast.paired:
        own = own[own.groupby("participant")["x"].transform("nunique") == 2]
        _refuse_confounded(own, "follow_up" if contrast.covariate == "drug" else "drug")
    else:  # one point for each person, or their sessions would pass for independent people
        own["x"] = own.groupby("participant")["x"].transform("mean")
    kept = own[~own["outlier"]]
    points = _points(kept)
    comparison = _test(points, contrast, method)
    one_tailed = method == "paper" and contrast.published_one_tailed
    tail = comparison.p / 2 if comparison.t > 0 else 1 - comparison.p / 2

    times_s = records[kept.index[0]].times_s
    aligned = [np.interp(times_s, records[row].times_s, waveforms[row], np.nan, np.nan) for row in kept.index]
    return SensorTest(
        name=design.name,
        kind=design.kind,
        unit=kept["unit"].iloc[0],
        comparison=comparison,
        with_outliers=_test(_points(own), contrast, method),
        p=tail if one_tailed else comparison.p,
        one_tailed=one_tailed,
        points=points,
        times_ms=1e3 * times_s,
        waveforms=pd.DataFrame(aligned, kept.index)
        .groupby([kept["participant"], kept["x"]])
        .mean()
        .to_numpy(),
    )


def _refuse_mixed_references(records: Sequence[Record]) -> None:
    shares = [record.common_share for record in records if record.common_share is not None]
    if shares and min(shares) < _AVERAGE_REFERENCE and max(shares) > _OTHER_REFERENCE:
        raise InputError(
            "Some recordings are on the average reference and some are not, so their amplitudes do not "
            "compare. Set meg_dcm.mismatch.reference."
        )


def _refuse_confounded(recordings: pd.DataFrame, other: str) -> None:
    """Where most people had the drug at follow-up, a paired test cannot tell the drug from time."""
    by_arm = recordings.pivot_table(other, "participant", "x").reindex(columns=[0, 1])
    if abs((by_arm[1] - by_arm[0]).mean()) > _MOST_IMBALANCE:
        raise InputError("Drug and time change together within people, and a paired test cannot part them.")


def _points(recordings: pd.DataFrame) -> pd.DataFrame:
    return recordings.groupby(["participant", "x"], as_index=False)["amplitude"].mean()


def _test(points: pd.DataFrame, contrast: Contrast, method: Method) -> Comparison:
    x, amplitudes = points["x"].to_numpy(), points["amplitude"].to_numpy()
    reference, other = amplitudes[x == 0], amplitudes[x == 1]  # both in the order of participants
    people = min(len(reference), len(other)) if contrast.arms else len(points)
    if people < MIN_PEOPLE:
        each = " in each arm" if contrast.arms else ""
        raise InputError(f"It needs the amplitudes of {MIN_PEOPLE} people{each}, and has {people}.")
    if not np.ptp(other - reference if contrast.paired else amplitudes) or not np.ptp(x):
        raise InputError("The amplitudes, or the covariate, do not vary.")
    if contrast.paired:
        return statistics.paired_test(other, reference)
    if contrast.arms:
        return statistics.independent_test(other, reference, equal_variance=method == "paper")
    return statistics.regression(x, amplitudes)
