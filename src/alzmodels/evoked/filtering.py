"""Filters: those that clean a raw recording, and those that a prediction must pass through to match it.

A cascade is one multiplication in the frequency domain, which also decimates without aliasing. Away from
a recording's ends it equals ``Raw.filter(method="iir")`` with the same design.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft

Band: TypeAlias = Literal["highpass", "lowpass", "bandstop"]
PASS_BANDS: tuple[Band, ...] = ("highpass", "lowpass")
"""What the two edges of a band-pass are."""
_PAD_PERIODS = 3  # of the lowest cut-off
_BLOCK_SAMPLES = 2**21
_LONGEST_LAG_MS = 2000.0
_RESPONSE_SAMPLES = 2**17


@dataclass(frozen=True)
class Filter:
    """One filter that a recording went through.

    Attributes
    ----------
    edges_hz
        One frequency, or two for a band-stop.
    order
        Of a Butterworth design, for one pass. None is the windowed design that MNE and EEGLAB use by default,
        whose edge is the end of its pass band. It is assumed where a header gives only an edge.
    causal
        Run forwards only. Otherwise it has no phase: a Butterworth filter is then run both ways.
    """

    band: Band
    edges_hz: tuple[float, ...]
    order: int | None = 5
    causal: bool = False

    def gain(self, freqs_hz: np.ndarray, sfreq_hz: float) -> np.ndarray:
        """Return the digital filter's frequency response. An edge past half the rate does nothing."""
        if max(self.edges_hz) >= sfreq_hz / 2:
            return np.ones_like(freqs_hz)
        if self.order is None:
            return self._windowed_gain(freqs_hz)
        with np.errstate(divide="ignore", over="ignore"):
            prototype = self._prototype_frequency(freqs_hz, sfreq_hz)
            if not self.causal:
                return 1 / (1 + np.abs(prototype) ** (2 * self.order))
        poles = 1j * np.exp(1j * np.pi * (np.arange(self.order) + 0.5) / self.order)
        return np.prod(1 / (1j * prototype.clip(-1e12, 1e12)[:, None] - poles), axis=1)

    def _prototype_frequency(self, freqs_hz: np.ndarray, sfreq_hz: float) -> np.ndarray:
        """Return the frequency at which an analogue low-pass with an edge of 1 has the same response."""
        warped = np.tan(np.pi * freqs_hz / sfreq_hz)
        edges = np.tan(np.pi * np.array(self.edges_hz) / sfreq_hz)
        if self.band == "bandstop":
            return (edges[1] - edges[0]) * warped / (edges.prod() - warped**2)
        return warped / edges[0] if self.band == "lowpass" else -edges[0] / warped

    def _windowed_gain(self, freqs_hz: np.ndarray) -> np.ndarray:
        (edge_hz,) = self.edges_hz
        width_hz = min(max(edge_hz / 4, 2.0), edge_hz)
        beyond_hz = freqs_hz - edge_hz if self.band == "lowpass" else edge_hz - freqs_hz
        return (1 + np.cos(np.pi * np.clip(beyond_hz / width_hz, 0, 1))) / 2


def cascade_gain(filters: Sequence[Filter], freqs_hz: np.ndarray, sfreq_hz: float) -> np.ndarray:
    gain = np.ones_like(freqs_hz)
    for one in filters:
        gain = gain * one.gain(freqs_hz, sfreq_hz)
    return gain


@lru_cache(maxsize=32)
def impulse_response(filters: tuple[Filter, ...], step_ms: float) -> tuple[np.ndarray, np.ndarray]:
    """Return ``lags_ms`` and ``weights``: a signal x is filtered to the sum of ``weights * x(t - lags_ms)``.

    Lags run from -2 s to 2 s, which is exact for a response that is no longer. Without filters there is
    one lag, of zero.
    """
    if not filters:
        return np.zeros(1), np.ones(1)
    freqs_hz = fft.rfftfreq(_RESPONSE_SAMPLES, step_ms / 1e3)
    weights = fft.irfft(cascade_gain(filters, freqs_hz, 1e3 / step_ms))
    reach = int(_LONGEST_LAG_MS / step_ms)
    lags = np.arange(-reach, reach + 1)
    return lags * step_ms, weights[lags]


def filter_rows(
    data: np.ndarray, sfreq_hz: float, filters: Sequence[Filter], out: np.ndarray, step: int = 1
) -> None:
    """Pass ``[row, time]`` through zero-phase filters, and write every ``step``-th sample to ``out``."""
    kept = out.shape[1]
    lowest_hz = min(10.0, *(one.edges_hz[0] for one in filters))
    pad = min(kept, int(_PAD_PERIODS * sfreq_hz / step / lowest_hz))
    length = fft.next_fast_len(kept + 2 * pad, real=True)
    freqs_hz = fft.rfftfreq(length, step / sfreq_hz)
    gain = cascade_gain(filters, freqs_hz, sfreq_hz / step).astype(data.dtype) / step
    widths = ((0, 0), (pad * step, (length - pad) * step - data.shape[1]))
    rows = max(1, _BLOCK_SAMPLES // (length * step))
    for first in range(0, len(data), rows):
        block = data[first : first + rows]
        level = block.mean(axis=1, keepdims=True)  # an offset would use up single precision
        # An odd reflection keeps a short average's ends in place; a high-pass rings less on an even one.
        padded = np.pad(block - level, widths, "reflect", reflect_type="odd" if gain[0] else "even")
        filtered = fft.irfft(fft.rfft(padded)[:, : len(gain)] * gain, length)
        out[first : first + rows] = filtered[:, pad : pad + kept] + gain[0] * step * level
