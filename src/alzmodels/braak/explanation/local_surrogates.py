"""LIME (Ribeiro, Singh and Guestrin, 2016) for many people at once, with the `lime` package's defaults."""

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri
from sklearn.linear_model import Lasso, lasso_path

from alzmodels.braak.learning.models import Ensemble, TrainingRows

NEIGHBOURS = 5000
PAPER_ALPHAS = np.array([10, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.01])

_KERNEL_WIDTH = 0.75  # times the root of the number of features
_RIDGE_PENALTY = 1.0
_SLOTS = 512


def published_surrogate(rows: TrainingRows) -> Lasso:
    """Return the paper's Lasso, with alpha tuned on the training rows' own features and outcome."""
    errors = np.zeros(len(PAPER_ALPHAS))
    for test in rows.held_out:
        features = rows.features - rows.features[~test].mean(axis=0)
        target = rows.target - rows.target[~test].mean()
        _, slopes, _ = lasso_path(features[~test], target[~test], alphas=PAPER_ALPHAS, tol=0.1)
        errors += np.abs(features[test] @ slopes - target[test, None]).mean(axis=0)
    return Lasso(alpha=PAPER_ALPHAS[errors == errors.min()].min(), max_iter=1000, tol=0.1)


def lime_weights(
    model: Ensemble, training: np.ndarray, explained: np.ndarray, seed: int, lasso: Lasso | None = None
) -> np.ndarray:
    """Return each feature's weight in the explanation of each row, as (rows, features).

    A weight is the change in the prediction that comes of the feature's lying in that person's
    quartile. ``explain_instance`` draws its neighbours from the training quartiles, whoever is
    explained, so here one draw and one pass through the model serve all the rows.

    Parameters
    ----------
    lasso
        The paper's surrogate, after ``lasso_path`` selection. None is lime's ridge on all features.
    """
    cuts = np.quantile(training, [0.25, 0.5, 0.75], axis=0)
    quartiles, neighbours = _draw_neighbours(training, cuts, np.random.default_rng(seed))
    outputs, width = model.predict(neighbours), training.shape[1]
    weights = np.zeros(explained.shape)
    own = zip(_quartiles(explained, cuts), model.predict(explained), strict=True)
    for row, (own_quartiles, own_output) in enumerate(own):
        quartiles[0], outputs[0] = own_quartiles, own_output
        alike = (quartiles == own_quartiles).astype(np.float32)
        nearness = np.exp((alike.sum(axis=1) - width) / (2 * _KERNEL_WIDTH**2 * width))
        weights[row] = (
            _fit_lasso(alike, outputs, nearness, lasso) if lasso else _fit_ridge(alike, outputs, nearness)
        )
    return weights


def _quartiles(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return np.asarray(np.sum(values > cuts[:, None], axis=0, dtype=np.int8))


def _draw_neighbours(
    training: np.ndarray, cuts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each feature's quartile as often as in training, and a value from a normal truncated to it.

    Each feature's distribution is tabulated at evenly spaced quantiles, so that a draw is a look-up.
    """
    seen = _quartiles(training, cuts)
    edges = np.vstack([training.min(axis=0), cuts, training.max(axis=0)])
    inside = seen == np.arange(4)[:, None, None]
    counts = inside.sum(axis=1)
    mean = np.sum(inside * training, axis=1) / np.maximum(counts, 1)
    sd = np.sqrt(np.sum(inside * (training - mean[:, None]) ** 2, axis=1) / np.maximum(counts, 1)) + 1e-11
    low, high = ndtr((edges[:-1] - mean) / sd), ndtr((edges[1:] - mean) / sd)

    places = (np.arange(_SLOTS)[:, None] + 0.5) * len(training) / _SLOTS
    ends, feature = counts.cumsum(axis=0), np.arange(training.shape[1])
    quartile = _quartiles(places, ends[:-1])
    cell = quartile, feature
    from_top = (ends[cell] - places) / counts[cell]
    values = mean[cell] + sd[cell] * ndtri((high[cell] - from_top * (high - low)[cell]).clip(1e-9, 1 - 1e-9))
    drawn = rng.integers(_SLOTS, size=(len(feature), NEIGHBOURS), dtype=np.int32)
    drawn += _SLOTS * feature[:, None].astype(
        np.int32
    )  # feature by feature, so that each table stays in cache
    return quartile.T.ravel().take(drawn).T, values.astype(np.float32).T.ravel().take(drawn).T


def _fit_ridge(alike: np.ndarray, outputs: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    root = np.sqrt(nearness)
    alike -= nearness @ alike / nearness.sum()
    alike *= root[:, None]
    centred = root * (outputs - np.average(outputs, weights=nearness))
    gram = alike.T @ alike + _RIDGE_PENALTY * np.eye(alike.shape[1])
    return linalg.cho_solve(linalg.cho_factor(gram), centred.astype(np.float32) @ alike)


def _fit_lasso(alike: np.ndarray, outputs: np.ndarray, nearness: np.ndarray, lasso: Lasso) -> np.ndarray:
    from lime.lime_base import LimeBase

    _, explanation, _, _ = LimeBase(kernel_fn=lambda given: given).explain_instance_with_data(
        alike.astype(float),
        outputs[:, None],
        distances=nearness.astype(float),
        label=0,
        num_features=alike.shape[1],
        feature_selection="lasso_path",
        model_regressor=lasso,
    )
    weights = np.zeros(alike.shape[1])
    for feature, weight in explanation:
        weights[feature] = weight
    return weights
