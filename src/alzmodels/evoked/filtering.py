"""Fifth-order Butterworth filters, run forwards and backwards.

The whole cascade is one multiplication in the frequency domain, which also decimates without aliasing.
Away from a recording's ends it equals ``Raw.filter(method="iir")`` with the same design.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

_ORDER = 5
_PAD_PERIODS = 3  # of the lowest cut-off
_BLOCK_SAMPLES = 2**21


@dataclass(frozen=True)
class Bands:
    """A pass band (zero: no high-pass) and stop bands, in hertz."""

    low_hz: float
    high_hz: float
    stops_hz: Sequence[tuple[float, float]] = ()

    def gain(self, freqs_hz: np.ndarray, sfreq_hz: float) -> np.ndarray:
        """Return the digital filters' squared magnitude. An edge past half the rate does nothing."""

        def warp(hz: np.ndarray | float) -> np.ndarray:
            return np.tan(np.pi * np.asarray(hz) / sfreq_hz)

        warped, nyquist_hz = warp(freqs_hz), sfreq_hz / 2
        with np.errstate(divide="ignore", over="ignore"):
            ratios = [warp(self.low_hz) / warped] if self.low_hz else []
            if self.high_hz < nyquist_hz:
                ratios.append(warped / warp(self.high_hz))
            for low, high in (warp(np.array(stop)) for stop in self.stops_hz if stop[1] < nyquist_hz):
                ratios.append((high - low) * warped / (low * high - warped**2))
            gain = np.ones_like(warped)
            for ratio in ratios:
                gain /= 1 + ratio ** (2 * _ORDER)
        return gain


def filter_rows(data: np.ndarray, sfreq_hz: float, bands: Bands, out: np.ndarray, step: int = 1) -> None:
    """Filter ``[row, time]`` and write every ``step``-th sample to ``out``, a few rows at a time."""
    kept = out.shape[1]
    pad = min(kept, int(_PAD_PERIODS * sfreq_hz / step / (bands.low_hz or min(bands.high_hz, 10.0))))
    length = fft.next_fast_len(kept + 2 * pad, real=True)
    gain = bands.gain(fft.rfftfreq(length, step / sfreq_hz), sfreq_hz / step).astype(data.dtype) / step
    widths = ((0, 0), (pad * step, (length - pad) * step - data.shape[1]))
    rows = max(1, _BLOCK_SAMPLES // (length * step))
    for first in range(0, len(data), rows):
        block = data[first : first + rows]
        level = block.mean(axis=1, keepdims=True)  # an offset would use up single precision
        # An odd reflection keeps a short average's ends in place; a high-pass rings less on an even one.
        padded = np.pad(block - level, widths, "reflect", reflect_type="even" if bands.low_hz else "odd")
        filtered = fft.irfft(fft.rfft(padded)[:, : len(gain)] * gain, length)
        out[first : first + rows] = filtered[:, pad : pad + kept] + gain[0] * step * level
