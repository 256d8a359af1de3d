"""A synthetic raw recording of the roving paradigm, with planted artefacts."""

from dataclasses import dataclass

import mne
import numpy as np
from scipy import signal

from alzmodels.evoked.conditions import DEVIANT_CODE
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.quiet import quiet

_INTERVAL_S, _TAPER_S, _MARGIN_S = 0.5, 0.06, 1.0
_BACKGROUND_SOURCES, _BACKGROUND_CORRELATION_S = 40, 0.015
_EYES_AND_HEART_MM = np.array([[30.0, 60.0, -35.0], [-20.0, 30.0, -200.0]])
_BAD_TRIAL_SHARE = 0.05
_MAINS_HZ = 50.0
# Sizes, in units of the background's RMS.
_SENSOR_NOISE, _MAINS, _BLINK, _HEARTBEAT, _BAD_CHANNEL, _BURST = 0.5, 0.5, 6.0, 4.0, 15.0, 10.0


@dataclass(frozen=True)
class PlantedRaw:
    """A recording and its truth: the ``[condition, channel, time]`` responses in it, and what is bad."""

    raw: mne.io.RawArray
    responses: np.ndarray
    bad_channel: str
    bad_trials_s: np.ndarray


@quiet()
def simulate_raw(
    info: mne.Info,
    responses: np.ndarray,
    duration_s: float,
    signal_to_noise: float,
    rng: np.random.Generator,
    sound_delay_ms: float = 0.0,
) -> PlantedRaw:
    """Play trains of 4 to 11 tones, over brain noise, mains, blinks, heartbeats, a bad channel and bursts.

    Parameters
    ----------
    info
        MEG sensors and the sampling rate.
    responses
        ``[condition, channel, time]``: the deviant and the standard, from the sound's arrival to 400 ms.
        Repetitions pass from the one to the other by the fifth.
    signal_to_noise
        The RMS of one trial's response over that of the background, on the first channel's kind of sensor.
    """
    sfreq_hz, n_channels = info["sfreq"], info["nchan"]
    times_s = np.arange(round(duration_s * sfreq_hz)) / sfreq_hz
    patterns = _patterns(info, rng)
    kinds = np.array(info.get_channel_types())
    background_rms = np.linalg.norm(patterns[:, 2:], axis=1)
    sizes = np.array([np.sqrt(np.mean(background_rms[kinds == kind] ** 2)) for kind in kinds])
    level = np.sqrt(np.mean(responses[:, kinds == kinds[0]] ** 2)) / signal_to_noise / sizes[0]
    sizes, patterns = level * sizes[:, None], level * patterns

    blinks = _pulses(times_s, rng.uniform(1.5, 5.0, round(duration_s)), width_s=0.06)
    beats = _pulses(times_s, rng.normal(0.85, 0.04, round(2 * duration_s)), width_s=0.012)
    memory = np.exp(-1 / (sfreq_hz * _BACKGROUND_CORRELATION_S))
    shocks = rng.standard_normal((_BACKGROUND_SOURCES, len(times_s)), np.float32)
    background = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)
    data = np.zeros((n_channels + 4, len(times_s)))
    meg, (horizontal, vertical, ecg, trigger) = data[:n_channels], data[n_channels:]
    mains = np.sin(2 * np.pi * _MAINS_HZ * times_s)
    mixing = np.hstack([patterns, _MAINS * sizes * rng.normal(size=sizes.shape)])
    np.matmul(mixing, np.vstack([_BLINK * blinks, _HEARTBEAT * beats, background, mains]), out=meg)
    bad_channel = rng.choice(np.flatnonzero(kinds == kinds[0]))
    for row, (channel, size) in enumerate(zip(meg, sizes, strict=True)):
        noise = _BAD_CHANNEL if row == bad_channel else _SENSOR_NOISE
        channel += noise * size * rng.standard_normal(len(times_s), np.float32)
    horizontal += 2e-5 * blinks + rng.normal(0, 1e-5, len(times_s))
    vertical += 2e-4 * blinks + rng.normal(0, 1e-5, len(times_s))
    ecg += 1e-3 * beats + rng.normal(0, 2e-5, len(times_s))

    length = responses.shape[2]
    responses = responses * np.clip(np.arange(length)[::-1] / (_TAPER_S * sfreq_hz), 0, 1)
    onsets_s = np.arange(_MARGIN_S, duration_s - _MARGIN_S, _INTERVAL_S)
    positions = np.concatenate([np.arange(rng.integers(4, 12)) for _ in onsets_s])
    sounds_s = onsets_s + sound_delay_ms / 1e3
    for onset_s, sound_s, position in zip(onsets_s, sounds_s, positions, strict=False):
        trigger[round(onset_s * sfreq_hz) : round((onset_s + 0.02) * sfreq_hz)] = DEVIANT_CODE + position
        novelty = max(0.0, 1 - position / 5) ** 2
        meg[:, round(sound_s * sfreq_hz) :][:, :length] += (
            novelty * responses[0] + (1 - novelty) * responses[1]
        )
    bad_trials_s = np.sort(rng.choice(sounds_s, round(_BAD_TRIAL_SHARE * len(sounds_s)), replace=False))
    for sound_s in bad_trials_s:
        burst = rng.normal(size=(n_channels, 3)) @ np.sin(np.outer([1, 2, 5], np.linspace(0, np.pi, length)))
        meg[:, round(sound_s * sfreq_hz) :][:, :length] += _BURST * sizes * burst

    extras = mne.create_info(
        ["EOG061", "EOG062", "ECG063", "STI101"], sfreq_hz, ["eog", "eog", "ecg", "stim"]
    )
    whole = mne.create_info(info.ch_names + extras.ch_names, sfreq_hz, [*kinds, *extras.get_channel_types()])
    for channel, sensor in zip(whole["chs"], info["chs"], strict=False):
        channel.update(sensor)
    whole["dev_head_t"], whole["line_freq"] = info["dev_head_t"], _MAINS_HZ
    return PlantedRaw(mne.io.RawArray(data, whole), responses, info.ch_names[bad_channel], bad_trials_s)


def _patterns(info: mne.Info, rng: np.random.Generator) -> np.ndarray:
    """Return ``[channel, source]``: the eyes, the heart, then a background as large as either."""
    directions = rng.normal(size=(_BACKGROUND_SOURCES, 3))
    directions[:, 2] = np.abs(directions[:, 2])
    cortex_mm = [0, -20, 10] + 55 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    gain = lead_field(info, np.vstack([_EYES_AND_HEART_MM, cortex_mm]))
    patterns = np.einsum("csa,sa->cs", gain, rng.normal(size=gain.shape[1:]))
    patterns[:, :2] *= np.linalg.norm(patterns[:, 2:]) / np.linalg.norm(patterns[:, :2], axis=0)
    return patterns


def _pulses(times_s: np.ndarray, gaps_s: np.ndarray, width_s: float) -> np.ndarray:
    peaks_s = np.cumsum(gaps_s)
    nearest = np.searchsorted((peaks_s[1:] + peaks_s[:-1]) / 2, times_s)
    return np.exp(-0.5 * ((times_s - peaks_s[nearest]) / width_s) ** 2)
