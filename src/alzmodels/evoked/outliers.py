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
_SMALLEST_GROUP = 3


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


def find_outliers(
    moments: np.ndarray, method: Method, least_ratio: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Test channels and segments of one kind of sensor in turn, until nothing changes.

    A score is a standard deviation over the data that are still good. At most 10 channels go, and at most
    a fifth of them; each pass takes at most a fifth of the segments. Under ``default`` a channel must also
    be 2.5 times above or below the median: the test alone takes those that see the most brain.

    Parameters
    ----------
    moments
        From `measure_segments`.
    least_ratio
        How many times above or below the median a segment must also be.

    Returns
    -------
    bad_segments, bad_channels
        Boolean masks.
    """
    bad_segments, bad_channels = np.zeros(moments.shape[0], bool), np.zeros(moments.shape[1], bool)
    most_channels = min(_MOST_CHANNELS, int(_MOST_SHARE * len(bad_channels)))
    for _ in range(_MOST_PASSES):
        found = bad_segments.sum() + bad_channels.sum()
        good = np.flatnonzero(~bad_channels)
        scores = spread(moments[~bad_segments], 0)[good]
        channels = extreme_deviates(scores, most_channels - bad_channels.sum())
        bad_channels[good[_far(channels, scores, _CHANNEL_RATIO if method == "default" else 1.0)]] = True

        good = np.flatnonzero(~bad_segments)
        scores = spread(moments[:, ~bad_channels], 1)[good]
        bad_segments[
            good[_far(extreme_deviates(scores, int(_MOST_SHARE * len(good))), scores, least_ratio)]
        ] = True
        if bad_segments.sum() + bad_channels.sum() == found:
            break
    return bad_segments, bad_channels


def _far(outliers: np.ndarray, scores: np.ndarray, ratio: float) -> np.ndarray:
    usual = np.median(scores)
    return outliers[(scores[outliers] > ratio * usual) | (ratio * scores[outliers] < usual)]


def level_groups(moments: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Scale each group of segments to the usual size, so that a larger response is not taken for a fault."""
    levelled, usual = moments.copy(), np.median(moments[..., 1], axis=0)
    for group in np.unique(groups):
        if len(own := np.flatnonzero(groups == group)) >= _SMALLEST_GROUP:
            size = np.median(moments[own, :, 1], axis=0)
            power = np.divide(usual, size, out=np.ones_like(size), where=size > 0)
            levelled[own] *= np.column_stack([np.sqrt(power), power])
    return levelled


def spread(moments: np.ndarray, axis: int) -> np.ndarray:
    """Return the standard deviation over segments (axis 0) or channels (axis 1), and over time."""
    mean, square = moments.mean(axis=axis).T
    return np.sqrt(np.maximum(square - mean**2, 0.0))
