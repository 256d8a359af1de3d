"""A roving paradigm whose triggers name each tone's pitch."""

import numpy as np

from alzmodels.evoked.conditions import DEVIANT_CODE, REPETITIONS

_FEWEST_TONES = 3
_ON_THE_BEAT = (0.6, 1.5)  # of the usual interval between tones
_IN_TRAINS = 1 / 3  # trains of two would give a half


def is_pitch(samples: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Tell tones from buttons and markers: a pitch comes in trains, on the beat, and never beside another."""
    gaps = {label: np.diff(samples[labels == label]) for label in np.unique(labels)}
    gaps = {label: own for label, own in gaps.items() if len(own) + 1 >= _FEWEST_TONES}
    if not gaps:
        return np.zeros(len(labels), bool)
    shortest, longest = np.multiply(_ON_THE_BEAT, np.quantile(np.concatenate(list(gaps.values())), 0.4))
    pitches = [
        label for label, own in gaps.items() if np.mean((shortest < own) & (own < longest)) >= _IN_TRAINS
    ]
    chosen = np.isin(labels, pitches)
    while chosen.any():
        close = np.diff(samples[chosen]) < shortest
        crowded = np.append(close, False) | np.append(False, close)
        names, which, counts = np.unique(labels[chosen], return_inverse=True, return_counts=True)
        intrusions = np.bincount(which, crowded)
        intrusions[intrusions <= counts / 2] = 0
        if not intrusions.any():
            break
        chosen &= labels != names[intrusions.argmax()]
    return chosen


def label_roving(pitches: np.ndarray) -> np.ndarray:
    """Turn a sequence of pitches into codes: 100 at each change, then 101 to 110 for its repetitions.

    The first tone of all deviates from nothing, so it gets an empty label, as do later repetitions.
    """
    tone = np.arange(len(pitches))
    position = tone - np.maximum.accumulate(np.where(pitches != np.roll(pitches, 1), tone, 0))
    return np.where((tone > 0) & (position <= len(REPETITIONS)), (DEVIANT_CODE + position).astype(str), "")
