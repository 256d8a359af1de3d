"""Distribution volume ratios by the reference Logan method (Logan et al., JCBFM 1996)."""

import numpy as np

MIN_LATE_FRAMES = 3


def logan_dvr(
    starts_min: np.ndarray,
    ends_min: np.ndarray,
    activity: np.ndarray,
    reference: np.ndarray,
    start_minutes: float = 30,
    k2_per_minute: float | None = None,
) -> np.ndarray:
    """Return each region's DVR: the late slope of int(C)/C against (int(R) + R/k2)/C.

    Parameters
    ----------
    starts_min, ends_min : (frames,)
        In order, in minutes from the injection. Gaps between frames are bridged by a line.
    activity : (frames, regions)
        Each frame's mean activity C, corrected for decay.
    reference : (frames,)
        The reference region's activity R.
    start_minutes
        The line is fitted to the frames that start at or after this time.
    k2_per_minute
        The reference region's efflux rate. None leaves its term out.

    Returns
    -------
    (regions,)
        NaN for a region with a missing frame, or with no activity in a late one.
    """
    curves = np.column_stack([reference, activity])
    areas = curves * (ends_min - starts_min)[:, None]
    before = np.vstack([np.zeros(curves.shape[1]), curves[:-1]])
    gaps = (curves + before) / 2 * (starts_min - np.append(0, ends_min[:-1]))[:, None]
    late = starts_min >= start_minutes
    integrals = (np.cumsum(areas + gaps, axis=0) - areas / 2)[late]  # up to the middle of each frame
    if k2_per_minute is not None:
        integrals[:, 0] += reference[late] / k2_per_minute
    tissue = np.where(activity[late] > 0, activity[late], np.nan)
    x, y = integrals[:, :1] / tissue, integrals[:, 1:] / tissue
    x -= x.mean(axis=0)
    return np.sum(x * y, axis=0) / np.sum(x * x, axis=0)
