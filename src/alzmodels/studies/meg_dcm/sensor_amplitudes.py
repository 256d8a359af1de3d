"""Each recording's mismatch response, measured so that those of one study compare, and their mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.conditions import DEVIANT, REPETITIONS, STANDARD
from alzmodels.evoked.mismatch import UNITS, Responses, is_reference, mismatch_of, window_amplitude
from alzmodels.evoked.options import MismatchOptions, SensorKind
from alzmodels.evoked.scalp import flatten, on_average_reference, site_positions
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.studies.meg_dcm.averages import Record


@dataclass(frozen=True)
class Measured:
    """One recording's responses, on its study's reference.

    ``repeated`` are the conditions whose mean the deviant is compared with. ``mismatches`` are the waveforms
    of the deviant against them, and of each further condition against the standard, in `UNITS`.
    """

    responses: Responses
    repeated: tuple[str, ...]
    mismatches: dict[str, np.ndarray]

    def rows_of(self, conditions: Sequence[str]) -> list[int]:
        return [self.responses.conditions.index(name) for name in conditions]

    def resampled(self, waveform: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        return np.interp(times_s, self.responses.times_s, waveform, np.nan, np.nan)


@dataclass(frozen=True)
class GrandAverage:
    """The mean over one study's people, in `UNITS`.

    Attributes
    ----------
    conditions
        The deviant, any further ones, and last the standard: the mean of the ``repeated`` tones.
    waveforms, scalp : [condition, time], [condition, site]
        ``scalp`` is the mean over the amplitude's window.
    layout : [site, 2]
        As `flatten` gives it.
    """

    study: str
    kind: SensorKind
    people: int
    conditions: tuple[str, ...]
    repeated: tuple[str, ...]
    times_ms: np.ndarray
    waveforms: np.ndarray
    layout: np.ndarray
    scalp: np.ndarray


def measure_study(
    records: dict[int, Record], further: Sequence[str], options: MismatchOptions
) -> tuple[dict[int, Measured], dict[int, str]]:
    """Measure one study's recordings on one kind of sensor, one reference and the same repetitions.

    Returns them by their keys in ``records``, and why each of the rest has no amplitude.
    """
    notes = {row: one.problem or one.response_problem for row, one in records.items() if not one.responses}
    found = {row: one.responses for row, one in records.items() if one.responses}
    if not found:
        return {}, notes
    ((kind, _),) = Counter(one.kind for one in found.values()).most_common(1)
    for row in [row for row, one in found.items() if one.kind != kind]:
        notes[row] = "Most of its study was recorded with another kind of sensor."
        del found[row]
    study = list(found.values())
    alone = len(records) == 1 and not is_reference(options, "average") and not study[0].is_at_reference
    if study[0].electrodes is not None and not alone:
        try:
            study = on_average_reference(study, options.window_s)
        except InputError as error:
            return {}, notes | dict.fromkeys(found, str(error))
    repeated = tuple(name for name in REPETITIONS if all(name in one.conditions for one in study)) or (
        STANDARD,
    )
    return {row: _measured(one, repeated, further) for row, one in zip(found, study, strict=True)}, notes


def _measured(responses: Responses, repeated: tuple[str, ...], further: Sequence[str]) -> Measured:
    waveforms = dict(zip(responses.conditions, UNITS[responses.kind][1] * responses.waveforms, strict=True))
    baselines = {DEVIANT: repeated} | {name: (STANDARD,) for name in further if name in waveforms}
    mismatches = {
        name: mismatch_of(waveforms[name], np.array([waveforms[one] for one in baseline]), responses.kind)
        for name, baseline in baselines.items()
    }
    return Measured(responses, repeated, mismatches)


def amplitude_column(condition: str) -> str:
    return "amplitude" if condition == DEVIANT else f"amplitude:{condition}"


def amplitude_table(measured: dict[int, Measured], window_s: Sequence[float]) -> pd.DataFrame:
    """Return each recording's ``amplitude``, its ``unit``, the ``repeated`` tones, and further amplitudes."""
    rows = [
        {"unit": UNITS[one.responses.kind][0], "repeated": ", ".join(one.repeated)}
        | {
            amplitude_column(name): window_amplitude(waveform, one.responses.times_s, window_s)
            for name, waveform in one.mismatches.items()
        }
        for one in measured.values()
    ]
    table = pd.DataFrame(rows, list(measured))
    return table.reindex(columns=list(dict.fromkeys(["amplitude", "unit", "repeated", *table])))


def grand_average(study: str, measured: Sequence[Measured], people: np.ndarray) -> GrandAverage:
    """Average each person's recordings, and then the people, over the conditions that all have."""
    first = measured[0]
    kind, times_s = first.responses.kind, first.responses.times_s
    shown = [name for name in first.mismatches if all(name in one.mismatches for one in measured)]
    pools = [*([name] for name in shown), first.repeated]
    waveforms, maps = [], []
    for pool in pools:
        curves = [
            one.resampled(one.responses.waveforms[one.rows_of(pool)].mean(axis=0), times_s)
            for one in measured
        ]
        waveforms.append(pd.DataFrame(curves).groupby(people).mean().mean(skipna=False))
        scalps = [
            dict(zip(one.responses.sites, one.responses.scalp[one.rows_of(pool)].mean(axis=0), strict=True))
            for one in measured
        ]
        by_person = pd.DataFrame(scalps).groupby(people).mean()
        maps.append(by_person.loc[:, by_person.count() >= min(SMALLEST_GROUP, len(by_person))].mean())
    positions = site_positions([one.responses for one in measured]).loc[maps[0].index, list("xyz")]
    per_si = UNITS[kind][1]
    return GrandAverage(
        study=study,
        kind=kind,
        people=np.unique(people).size,
        conditions=(*shown, STANDARD),
        repeated=first.repeated,
        times_ms=1e3 * times_s,
        waveforms=per_si * np.array(waveforms),
        layout=flatten(positions.to_numpy()),
        scalp=per_si * np.array(maps),
    )
