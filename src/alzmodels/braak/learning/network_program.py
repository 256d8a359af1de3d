"""Adam steps for a stack of networks, as one TensorFlow program compiled by XLA.

Importing this module imports TensorFlow. XLA compiles once for each set of shapes, which takes
seconds, so callers pad their arrays to a few sizes.
"""

import os
from functools import cache
from typing import Any

import numpy as np

from alzmodels.braak.learning.network import HIDDEN_UNITS, NORMALISATION_EPSILON, weight_shapes

# The matrices are too small to share among threads, and folds already run side by side.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf

_MOMENTUM = 0.99
_BETA_1, _BETA_2, _ADAM_EPSILON = 0.9, 0.999, 1e-7


def _gradient(weights: Any, features: Any, target: Any, share: Any, dropout_bits: Any) -> tuple[Any, Any]:
    """Return the gradient of one batch's mean absolute error, and the batch's moments."""
    count, batch, inputs = features.shape
    shapes = weight_shapes(inputs)
    pieces = tf.split(weights, [rows * columns for rows, columns in shapes], axis=1)
    layers = [tf.reshape(piece, (count, *shape)) for piece, shape in zip(pieces, shapes, strict=True)]
    row = tf.range(batch)[:, None]
    moments = []
    with tf.GradientTape() as tape:
        tape.watch(layers)
        activity = features
        for block, bits in enumerate(tf.split(dropout_bits, HIDDEN_UNITS, axis=2)):
            kernel, bias, scale, shift = layers[4 * block : 4 * block + 4]
            activity = tf.nn.relu(activity @ kernel + bias)
            mean = tf.reduce_sum(share * activity, axis=1, keepdims=True)
            variance = tf.reduce_sum(share * tf.square(activity - mean), axis=1, keepdims=True)
            moments.append(tf.concat([mean, variance], axis=1))
            activity = (activity - mean) * (tf.math.rsqrt(variance + NORMALISATION_EPSILON) * scale) + shift
            activity *= 2 * tf.cast(tf.bitwise.right_shift(bits, row) & 1, tf.float32)
        *_, output_kernel, output_bias = layers
        loss = tf.reduce_sum(share * tf.abs(activity @ output_kernel + output_bias - target))
    gradient = [tf.reshape(piece, (count, -1)) for piece in tape.gradient(loss, layers)]
    return tf.concat(gradient, axis=1), tf.concat(moments, axis=2)


def _take_steps(*arrays: Any) -> Any:
    weights, moments, mean, square, rates, first_step, steps, *batches = arrays
    state = weights, moments, mean, square

    def step(index: Any, weights: Any, moments: Any, mean: Any, square: Any) -> tuple[Any, ...]:
        gradient, seen = _gradient(weights, *(array[index] for array in batches))
        mean += (gradient - mean) * (1 - _BETA_1)
        square += (tf.square(gradient) - square) * (1 - _BETA_2)
        age = tf.cast(first_step + index + 1, tf.float32)
        rate = rates * tf.sqrt(1 - _BETA_2**age) / (1 - _BETA_1**age)
        weights -= rate * mean / (tf.sqrt(square) + _ADAM_EPSILON)
        return index + 1, weights, moments * _MOMENTUM + seen * (1 - _MOMENTUM), mean, square

    return tf.while_loop(lambda index, *_: index < steps, step, (0, *state))[1:]


@cache
def _program(signature: tuple[tuple[tuple[int, ...], np.dtype], ...]) -> Any:
    # Looking the program up here is several times quicker than letting `tf.function` match a call.
    traced = tf.function(_take_steps, jit_compile=True, autograph=False)
    return traced.get_concrete_function(*(tf.TensorSpec(shape, dtype) for shape, dtype in signature))


def run_steps(
    state: list[np.ndarray], rates: np.ndarray, first_step: int, steps: int, batches: list[np.ndarray]
) -> list[np.ndarray]:
    """Take one Adam step on each of the first ``steps`` batches, and return the new state.

    Parameters
    ----------
    state
        The weights and moments of `Networks`, then Adam's mean and mean square of the gradient.
    rates : (networks, 1)
    first_step
        The steps already taken.
    batches
        Features (steps, networks, rows, inputs); target (steps, networks, rows, 1); each row's share
        of its batch (steps, rows, 1), zero for padding; and dropout (steps, networks, 1, hidden
        units), where bit r of a unit's integer keeps the unit for row r.
    """
    arrays = [*state, rates, np.array(first_step, np.int32), np.array(steps, np.int32), *batches]
    program = _program(tuple((array.shape, array.dtype) for array in arrays))
    return [np.asarray(tensor) for tensor in program(*map(tf.constant, arrays))]
