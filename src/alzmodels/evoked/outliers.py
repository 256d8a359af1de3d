"""Channels and segments whose spread is out of line with the rest."""

from collections.abc import Iterable

import numpy as np
from scipy.special import stdtrit

from alzmodels.options import Method

_ALPHA = 0.05
_MOST_CHANNELS = 10
_CHANNEL_RATIO = 2.5
_MOST_SHARE = 0.2
_MOST_PASSES = 5


def extreme_deviates(values: np.ndarray, most: int) -> np.ndarray:
    """Return the positions of up to ``most`` outliers, by Rosner's (1983) generalised ESD test.

    It is two-sided, with alpha 0.05.
    """
    remaining = np.arange(len(values))
    removed: list[int] = []
    outliers = 0
    while len(removed) < most and (n := len(remaining)) > 2 and (sd := values[remaining].std(ddof=1)) > 0:
        deviates = np.abs(values[remaining] - values[remaining].mean()) / sd
        t = stdtrit(n - 2, 1 - _ALPHA / (2 * n))
        removed.append(remaining[deviates.argmax()])
        remaining = np.delete(remaining, deviates.argmax())
        if deviates.max() > (n - 1) * t / np.sqrt((n - 2 + t**2) * n):
            outliers = len(removed)
    return np.array(removed[:outliers], dtype=int)


def measure_segments(segments: Iterable[np.ndarray]) -> np.ndarray:
    """Return ``[segment, channel, 2]``: the mean and the mean square of each ``[channel, time]`` segment."""
    moments = []
    for segment in segments:
        values = segment.astype(float)  # the square of a femtotesla is at the edge of single precision
        moments.append(np.column_stack([values.sum(axis=1), np.vecdot(values, values)]) / values.shape[1])
    return np.array(moments)


def find_outliers(moments: np.ndarray, method: Method) -> tuple[np.ndarray, np.ndarray]:
    """Test channels and segments of one kind of sensor in turn, until nothing changes.

    A score is a standard deviation over the data that are still good. At most 10 channels go, and at most
    a fifth of them; each pass takes at most a fifth of the segments. Under ``default`` a channel must also
    be 2.5 times above or below the median: the test alone takes those that see the most brain.

    Parameters
    ----------
    moments
        From `measure_segments`.

    Returns
    -------
    bad_segments, bad_channels
        Boolean masks.
    """
    bad_segments, bad_channels = np.zeros(moments.shape[0], bool), np.zeros(moments.shape[1], bool)
    most_channels = min(_MOST_CHANNELS, int(_MOST_SHARE * len(bad_channels)))
    for _ in range(_MOST_PASSES):
        good = np.flatnonzero(~bad_channels)
        scores = spread(moments[~bad_segments], 0)[good]
        channels = extreme_deviates(scores, most_channels - bad_channels.sum())
        if method == "default":
            ratios = scores[channels] / np.median(scores)
            channels = channels[(ratios > _CHANNEL_RATIO) | (ratios < 1 / _CHANNEL_RATIO)]
        bad_channels[good[channels]] = True

        good = np.flatnonzero(~bad_segments)
        segments = extreme_deviates(spread(moments[:, ~bad_channels], 1)[good], int(_MOST_SHARE * len(good)))
        bad_segments[good[segments]] = True
        if not len(channels) + len(segments):
            break
    return bad_segments, bad_channels


def spread(moments: np.ndarray, axis: int) -> np.ndarray:
    """Return the standard deviation over segments (axis 0) or channels (axis 1), and over time."""
    mean, square = moments.mean(axis=axis).T
    return np.sqrt(np.maximum(square - mean**2, 0.0))
