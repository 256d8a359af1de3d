"""The paper's network as plain arrays: its layout, its starting point and its predictions.

Four blocks of dense ReLU units, batch normalisation and dropout feed one linear unit. A stack of
networks is one matrix with a row for each, so that many train as one program and predicting needs
no TensorFlow. Every constant is Keras's default.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

HIDDEN_UNITS = (40, 30, 20, 10)
NORMALISATION_EPSILON = 1e-3
_INITIAL_SD = 0.05
_ROWS_AT_ONCE = 1024  # keeps the activations in cache


def weight_shapes(inputs: int) -> list[tuple[int, int]]:
    """Return the shapes of each block's kernel, bias, scale and shift, then the output's kernel and bias."""
    shapes = []
    for fan_in, units in pairwise((inputs, *HIDDEN_UNITS)):
        shapes += [(fan_in, units), (1, units), (1, units), (1, units)]
    return [*shapes, (HIDDEN_UNITS[-1], 1), (1, 1)]


@dataclass(frozen=True)
class Networks:
    """A stack of networks.

    Attributes
    ----------
    inputs
        The width of the input layer. Narrower features are read as if padded with zeros.
    weights : (networks, weights)
        In the order of `weight_shapes`.
    moments : (networks, 2, hidden units)
        The moving mean and variance of batch normalisation.
    """

    inputs: int
    weights: np.ndarray
    moments: np.ndarray

    @classmethod
    def start(cls, count: int, inputs: int, rng: np.random.Generator) -> "Networks":
        """Draw untrained networks with random normal kernels."""
        sizes = [rows * columns for rows, columns in weight_shapes(inputs)]
        blocks = len(HIDDEN_UNITS)
        mean = np.repeat([0, 0, 1, 0] * blocks + [0, 0], sizes)
        sd = np.repeat([_INITIAL_SD, 0, 0, 0] * blocks + [_INITIAL_SD, 0], sizes)
        moments = np.zeros((count, 2, sum(HIDDEN_UNITS)), np.float32)
        moments[:, 1] = 1
        return cls(inputs, (mean + sd * rng.standard_normal((count, sd.size))).astype(np.float32), moments)

    def __getitem__(self, which: np.ndarray | slice) -> "Networks":
        return Networks(self.inputs, self.weights[which], self.moments[which])

    def layers(self) -> list[np.ndarray]:
        """Return the weights as arrays of `weight_shapes`, each with the networks along a first axis."""
        shapes = weight_shapes(self.inputs)
        pieces = np.split(self.weights, np.cumsum([rows * columns for rows, columns in shapes])[:-1], axis=1)
        return [piece.reshape(-1, *shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return each network's predictions (networks, rows) from features (rows, features)."""
        (kernel, bias), *later = self._dense_layers()
        predicted = np.empty((len(self.weights), len(features)))
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            drive = features[rows].astype(np.float32) @ kernel[:, : features.shape[1]]
            drive += bias
            predicted[:, rows] = _propagate(drive, later)
        return predicted

    def predict_swapped(self, features: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the networks' mean prediction (rows, features) with each feature in turn from ``others``.

        Only the first layer sees the features, so a swap is a small change to its drive.
        """
        (kernel, bias), *later = self._dense_layers()
        drive = features.astype(np.float32) @ kernel[:, : features.shape[1]] + bias
        changes = (others - features).astype(np.float32)
        predicted = np.empty(features.shape)
        for column, change in enumerate(changes.T):
            swapped = drive + change[:, None] * kernel[:, [column]]
            predicted[:, column] = _propagate(swapped, later).mean(axis=0)
        return predicted

    def _dense_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return kernels and biases. At prediction, normalisation is affine and folds into the next layer."""
        input_kernel, input_bias, *layers = self.layers()
        dense = [(input_kernel, input_bias)]
        for block, moments in enumerate(np.split(self.moments, np.cumsum(HIDDEN_UNITS)[:-1], axis=2)):
            scale, shift, kernel, bias = layers[4 * block : 4 * block + 4]
            mean, variance = np.split(moments, 2, axis=1)
            gain = scale / np.sqrt(variance + NORMALISATION_EPSILON)
            dense.append((gain.mT * kernel, bias + (shift - gain * mean) @ kernel))
        return dense


def _propagate(drive: np.ndarray, layers: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Carry the first layer's drive, which is overwritten, to the output (networks, rows)."""
    for kernel, bias in layers:
        drive = np.maximum(drive, 0, out=drive) @ kernel
        drive += bias
    return drive[..., 0]
