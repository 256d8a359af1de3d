"""Finds scans so alike that they are probably one person's, whatever their identifiers say."""

import numpy as np
from scipy.stats import binom

_MIN_FEATURES, _MIN_SCANS = 3, 20
_MOST_TWINS = 12
_ANY_TWIN_ALPHA = 0.001
_TWIN_CHANCE = 0.05
_FALSE_TWINS = 10  # chances add up to this over a table; they are cautious, and fewer are seen
_FEW_SCANS, _LONE_TWIN_RATIO = 6, 0.5
_ROWS_AT_ONCE = 500
_LOG_OFFSET = 0.01


def near_twins(features: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return pairs of rows (pairs, 2), under different identifiers, that lie far closer than strangers do.

    Among strangers in m dimensions, the chance that one of a scan's k nearest neighbours lies within a
    share r of the distance to the k-th is about k r^m. Farther neighbours give m (Levina and Bickel,
    2004). Nothing is joined unless one pair is beyond doubt, or many are close. Then a few false pairs
    are a fair price, as they only share a fold, where a missed pair leaks.
    """
    strangers = len(person) - np.bincount(person).max()
    if features.shape[1] < _MIN_FEATURES or strangers < _MIN_SCANS:
        return np.empty((0, 2), int)
    near = min(_MOST_TWINS, strangers // 3)
    neighbours, distances = _nearest_strangers(features, person, 3 * near)
    # A pair is judged where strangers crowd most: round either scan, or round a typical one.
    typical = np.median(distances[:, near])
    crowded = distances[distances[:, near] <= typical]
    dimensions = 1 / max(np.log(crowded[:, -1:] / crowded[:, near:-1]).mean(), 1 / features.shape[1])
    reach = np.minimum(distances[:, near], typical)
    ratios = distances[:, :near] / np.minimum(reach[:, None], reach[neighbours[:, :near]])
    chance = near * np.minimum(ratios, 1) ** dimensions
    nearest = chance[:, 0]
    certain = chance * len(chance) <= _ANY_TWIN_ALPHA
    if certain[:, 0].sum() < _FEW_SCANS:  # real strangers have the odd look-alike, as from one assay batch
        certain &= ratios < _LONE_TWIN_RATIO
    likely = nearest <= _TWIN_CHANCE
    many = binom.sf(likely.sum() // 2 - 1, len(chance) // 2, 2 * _TWIN_CHANCE) <= _ANY_TWIN_ALPHA
    if not (many or certain.any()):
        return np.empty((0, 2), int)
    usual = np.median(ratios[likely if many else certain[:, 0], 0])
    limit = _FALSE_TWINS / len(chance) if many else min(_TWIN_CHANCE, 1 / len(chance))
    rows, ranks = np.nonzero(certain | ((chance <= limit) & (ratios <= 2 * usual)))
    return np.column_stack([rows, neighbours[rows, ranks]])


def _nearest_strangers(features: np.ndarray, person: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each scan's nearest scans of other people, and their distances, as (scans, count)."""
    profiles, rounding = _profiles(features)
    lengths = np.sum(profiles**2, axis=1)
    neighbours, squares = np.empty((len(person), count), int), np.empty((len(person), count))
    for start in range(0, len(person), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        apart = lengths[rows, None] + lengths - 2 * profiles[rows] @ profiles.T
        apart[person[rows, None] == person] = np.inf
        nearest = np.argpartition(apart, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(apart, nearest, axis=1).argsort(axis=1)
        neighbours[rows] = np.take_along_axis(nearest, order, axis=1)
        squares[rows] = np.take_along_axis(apart, neighbours[rows], axis=1)
    return neighbours, np.sqrt(squares.clip(0) + rounding)


def _profiles(features: np.ndarray) -> tuple[np.ndarray, float]:
    """Return z scores with each scan's overall level damped, and the squared distance of rounding.

    The level is most of the variance, yet it drifts between a person's scans and tells few people apart.
    """
    # Differences between people grow with the level, so without logs the lowest scans would look alike.
    if np.nanmin(features) >= 0:
        features = np.log(features + _LOG_OFFSET * np.nanmean(features, axis=0) + 1e-300)
    standard = (features - np.nanmean(features, axis=0)) / np.maximum(np.nanstd(features, axis=0), 1e-300)
    steps = np.diff(np.sort(standard, axis=0), axis=0)
    rounding = np.ma.median(np.ma.masked_where(~(steps > 0), steps), axis=0).filled(0)
    standard = np.where(np.isnan(standard), np.nanmean(standard, axis=1, keepdims=True), standard)
    variances, axes = np.linalg.eigh(standard.T @ standard)
    damping = 1 - np.sqrt(max(variances[-2], 0) / variances[-1])
    profiles = standard - damping * np.outer(standard @ axes[:, -1], axes[:, -1])
    return profiles, float(np.sum(rounding**2)) + 1e-12
