"""When each tone was played: the one source of events, and reading of it, that holds the conditions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.conditions import MissingConditionError, find_conditions, fitted_conditions
from alzmodels.evoked.events import MARKERS, TABLE, Events, Source, read_events
from alzmodels.evoked.options import Conditions, RecordingOptions
from alzmodels.evoked.quiet import quiet
from alzmodels.evoked.roving import is_pitch, label_roving
from alzmodels.plurals import counted

FEWEST_TRIALS = 3
_SAME_TIME_S = 0.005
_ECHO_S = 0.02
_LABELS_LISTED = 12


@dataclass(frozen=True)
class Tones:
    """A session's tones.

    Attributes
    ----------
    runs
        Each run's events, used or not.
    conditions
        The labels that make up each condition.
    """

    runs: list[Events]
    conditions: dict[str, list[str]]
    source: str

    @property
    def used(self) -> list[str]:
        return [label for labels in self.conditions.values() for label in labels]

    def unused(self) -> dict[str, int]:
        """Count the events that belong to no condition, by label."""
        counts: Counter[str] = Counter()
        for events in self.runs:
            counts.update(events.labels[~np.isin(events.labels, self.used)].tolist())
            counts.update(events.set_aside)
        return dict(counts.most_common())

    def onsets(self, run: int, condition: str) -> np.ndarray:
        return self.runs[run].samples[np.isin(self.runs[run].labels, self.conditions[condition])]


@quiet()
def find_tones(runs: Sequence[mne.io.BaseRaw], options: RecordingOptions) -> Tones:
    """Return the tones from the source that holds the conditions. Two that disagree are an error."""
    rates_hz = [run.info["sfreq"] for run in runs]
    sources = [
        {source: _tidied(events, rate_hz, options) for source, events in read_events(run, options).items()}
        for run, rate_hz in zip(runs, rates_hz, strict=True)
    ]
    tones = _choose(sources, rates_hz, options.conditions)
    for index, events in enumerate(tones.runs):
        if not np.isin(events.labels, tones.used).any():
            tones = _with_own_source(tones, index, sources[index], rates_hz[index], options.conditions)
    return tones


def _tidied(events: Events, sfreq_hz: float, options: RecordingOptions) -> Events:
    """Set aside a trigger's bounce or a marker's copy, and relabel pitches if that is what they are."""
    order = np.lexsort((events.samples, events.labels))
    samples, labels = events.samples[order], events.labels[order]
    echoes = order[1:][(labels[1:] == labels[:-1]) & (np.diff(samples) < _ECHO_S * sfreq_hz)]
    samples, labels = np.delete(events.samples, echoes), np.delete(events.labels, echoes)
    set_aside = Counter(events.set_aside) + Counter({"repeated at once": len(echoes)})
    if options.raw.triggers == "tones":
        pitches = is_pitch(samples, labels)
        set_aside.update(labels[~pitches].tolist())
        samples, labels = samples[pitches], label_roving(labels[pitches])
        labels = np.where(labels == "", "first or late tone", labels)
    return Events(samples, labels, dict(set_aside))


def _choose(
    sources: Sequence[dict[Source, Events]], rates_hz: Sequence[float], conditions: Conditions
) -> Tones:
    fitted = list(fitted_conditions(conditions))
    by_source = {
        source: [own.get(source, Events()) for own in sources] for source in sorted(set().union(*sources))
    }
    scarce = []
    for _, ranked in groupby(by_source, key=lambda source: source.rank):
        holding = [tones for source in ranked if (tones := _holding(source, by_source[source], conditions))]
        if plausible := [tones for tones in holding if min(_counts(tones, fitted)) >= FEWEST_TRIALS]:
            best = max(plausible, key=lambda tones: sum(_counts(tones, fitted)))
            for other in plausible:
                if not _covers(best, other, fitted, rates_hz):
                    raise InputError(
                        f"The triggers are ambiguous. Both {best.source} and {other.source} hold the "
                        "conditions, at different times. Choose with meg_dcm.raw.trigger_channel, or for two "
                        "readings of one channel with meg_dcm.raw.trigger_code."
                    )
            return best
        scarce += holding
    if not scarce:
        raise _nowhere(by_source, conditions)
    return scarce[0]


def _holding(source: Source, runs: list[Events], conditions: Conditions) -> Tones | None:
    try:
        return Tones(runs, find_conditions(list(_label_counts(runs)), conditions, hints=()), str(source))
    except MissingConditionError:
        return None


def _counts(tones: Tones, names: Sequence[str]) -> list[int]:
    return [sum(len(tones.onsets(run, name)) for run in range(len(tones.runs))) for name in names]


def _covers(whole: Tones, part: Tones, names: Sequence[str], rates_hz: Sequence[float]) -> bool:
    """Say whether every tone of one reading is in another, at the same time and in the same condition."""
    for run, rate_hz in enumerate(rates_hz):
        if not any(len(whole.onsets(run, name)) for name in names):
            continue  # that run is read in its own way
        slack = max(1.0, _SAME_TIME_S * rate_hz)
        for name in names:
            known, asked = whole.onsets(run, name), part.onsets(run, name)
            if np.any(known.searchsorted(asked - slack) == known.searchsorted(asked + slack, "right")):
                return False
    return True


def _with_own_source(
    tones: Tones, run: int, sources: dict[Source, Events], rate_hz: float, conditions: Conditions
) -> Tones:
    """One run may have been recorded or saved in another way than the rest."""
    try:
        own = _choose([sources], [rate_hz], conditions)
    except MissingConditionError:
        return tones
    labels = {
        name: list(dict.fromkeys(tones.conditions.get(name, []) + own.conditions.get(name, [])))
        for name in tones.conditions | own.conditions
    }
    runs = [*tones.runs[:run], *own.runs, *tones.runs[run + 1 :]]
    return Tones(runs, labels, f"{tones.source}, and {own.source} in run {run + 1}")


def _label_counts(runs: Sequence[Events]) -> Counter[str]:
    return Counter(label for events in runs for label in events.labels.tolist())


def _nowhere(by_source: dict[Source, list[Events]], conditions: Conditions) -> MissingConditionError:
    """List what there is. A label that does not recur may be a note about the person, and is not quoted."""
    recurring = {
        source: {label: count for label, count in _label_counts(runs).most_common() if count >= FEWEST_TRIALS}
        for source, runs in by_source.items()
    }
    first = min((source.rank for source in recurring if recurring[source]), default=0)
    shown = {one: own for one, own in recurring.items() if own and one.rank == first and one.code == "bits"}
    richest = max([[], *map(list, shown.values())], key=len)
    try:
        find_conditions(richest, conditions)
    except MissingConditionError as error:
        problem = str(error).partition(" Choose from")[0]
    listed = "; ".join(
        f"in {source}: "
        + ", ".join(f"{label} ({counted(own[label], 'time')})" for label in list(own)[:_LABELS_LISTED])
        for source, own in shown.items()
    )
    on_channel = any(source.name not in (MARKERS, TABLE) for source in shown)
    advice = " If other lines share the channel, set meg_dcm.raw.trigger_mask." * on_channel
    return MissingConditionError(f"{problem} It has these events {listed}.{advice}" if listed else problem)
