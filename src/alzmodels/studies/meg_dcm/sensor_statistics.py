"""The mismatch response across a study: each recording's amplitude, the outliers, and the classical tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked import statistics
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.covariates import coded_covariates
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.sensor_amplitudes import (
    GrandAverage,
    Measured,
    amplitude_table,
    grand_average,
    measure_study,
)
from alzmodels.studies.meg_dcm.sensor_designs import places, sensor_designs
from alzmodels.studies.meg_dcm.sensor_tests import SensorTest, analyse_amplitudes
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_FEWEST_FOR_OUTLIERS = 5
_LIKE = ["study", "drug", "patient", "follow_up"]


@dataclass(frozen=True)
class SensorResults:
    """The tests, and what they were made from.

    Attributes
    ----------
    recordings
        Each one's ``amplitude``, its ``unit``, the conditions that stood for the ``repeated`` tone and its
        ``outlier`` mark; or else a ``note`` on why it has none.
    averages
        One for each study, without its outliers.
    withheld
        In a copy made for sharing, what was taken out.
    """

    recordings: pd.DataFrame
    tests: list[SensorTest]
    skipped: dict[str, str]
    averages: list[GrandAverage] = field(default_factory=list)
    withheld: tuple[str, ...] = ()


def compare_mismatch(
    manifest: Manifest, records: Sequence[Record], settings: MegDcmSettings
) -> SensorResults:
    """Measure each recording's mismatch response, and test it in each group analysis."""
    if not records:
        return SensorResults(pd.DataFrame(), [], {})
    measured: dict[int, Measured] = {}
    notes: dict[int, str] = {}
    for rows in manifest.recordings.groupby("study").indices.values():
        found, lacking = measure_study(
            {row: records[row] for row in rows}, settings.conditions.others, settings.mismatch
        )
        measured, notes = measured | found, notes | lacking
    table = amplitude_table(measured, settings.mismatch.window_s).reindex(manifest.recordings.index)
    table = table.astype({"unit": "str", "repeated": "str"}).fillna({"unit": "", "repeated": ""})

    frame = coded_covariates(manifest.recordings, settings).reindex(columns=["drug", "patient", "years"])
    frame = frame.assign(follow_up=np.sign(frame["years"])).join(
        [manifest.recordings[["participant", "study"]], table]
    )
    outliers = _outlying_people(frame, _LIKE, settings.method)
    left_out = outliers.copy()
    tests, skipped = [], {}
    for design in sensor_designs(manifest.recordings, settings):
        if not measured.keys() & set(design.rows):
            skipped[design.name] = notes[design.rows[0]]
            continue
        own = outliers
        if design.kind == "custom" and design.arms:  # or a small arm with a large effect would go as outliers
            with_arms = frame.assign(arm=pd.Series(places(design), design.rows))
            own = _outlying_people(with_arms, [*_LIKE, "arm"], settings.method)
            left_out |= own
        try:
            tests.append(analyse_amplitudes(design, frame.assign(outlier=own), measured, settings.method))
        except InputError as error:
            skipped[design.name] = str(error)

    kept = frame[frame["amplitude"].notna() & ~outliers]
    averages = [
        grand_average(str(study), [measured[row] for row in own.index], own["participant"].to_numpy())
        for study, own in kept.groupby("study", sort=False)
    ]
    table = table.assign(outlier=left_out, note=[notes.get(row, "") for row in table.index])
    return SensorResults(table, tests, skipped, averages)


def _outlying_people(frame: pd.DataFrame, like: list[str], method: Method) -> pd.Series:
    """Mark people who are outlying among their like at every session; under ``paper``, at their first.

    Trimming each arm about its own median parts the arms, and doubles the rate of false effects. So under
    ``default`` they must be outlying in the whole study too, which is blind to the arms.
    """
    measured = frame.dropna(subset="amplitude").sort_values(["follow_up", "drug"], kind="stable")
    outlying = _outlying_among(measured, like)
    if method == "default":
        outlying &= _outlying_among(measured, ["study"])
    by_person = outlying.groupby([measured["study"], measured["participant"]])
    return by_person.transform("first" if method == "paper" else "all").reindex(frame.index, fill_value=False)


def _outlying_among(measured: pd.DataFrame, like: list[str]) -> pd.Series:
    groups = measured.groupby(like, dropna=False)["amplitude"]
    return groups.transform(
        lambda own: statistics.is_outlying(own.to_numpy()) & (len(own) >= _FEWEST_FOR_OUTLIERS)
    ).astype(bool)
