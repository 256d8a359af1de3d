"""How near the truth the cleaned averages are, against plain means, on synthetic raw recordings."""

import argparse
from collections.abc import Sequence

import mne
import numpy as np

from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.raw import average_raw
from alzmodels.synthetic.meg_averages import clean_averages, draw_moments, draw_parameters
from alzmodels.synthetic.meg_raw import PlantedRaw, simulate_raw
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.resume import resumable

_DURATION_S, _TRIAL_SIGNAL_TO_NOISE = 90.0, 0.5


def plant(
    seed: int, duration_s: float, sfreq_hz: float = 500.0, kinds: Sequence[str] = ("grad",)
) -> PlantedRaw:
    rng, options, info = np.random.default_rng(seed), DcmOptions(), vectorview_info(sfreq_hz, kinds)
    gain = lead_field(info, options.graph.positions_mm)
    times_ms = np.arange(0, 400.1, 1e3 / sfreq_hz)
    responses = clean_averages(
        options, draw_parameters(options, rng), gain, draw_moments(gain, rng), times_ms
    )
    return simulate_raw(info, responses.swapaxes(1, 2), duration_s, _TRIAL_SIGNAL_TO_NOISE, rng)


def replicate(seed: int) -> dict[str, float]:
    """Return RMS errors over the truth's RMS, on the channels that every method kept."""
    planted = plant(seed, _DURATION_S)
    events = mne.find_events(planted.raw)
    epochs = mne.Epochs(planted.raw, events, {"deviant": 100, "standard": 105}, -0.1, 0.4)
    plain = epochs.average(by_event_type=True)
    averages = {
        "plain mean": plain,
        "plain mean, low-passed": [one.copy().filter(None, 45, method="iir") for one in plain],
    }
    row, bad = {}, set()
    for method in ("default", "paper"):
        averages[method], quality = average_raw(
            [planted.raw], RecordingOptions(raw={"sound_delay_ms": 0}), method
        )
        trials = quality.trials
        was_planted, dropped = (
            trials["time_s"].round(3).isin(planted.bad_trials_s.round(3)),
            trials["outcome"] != "kept",
        )
        bad |= set(quality.channels)
        row |= {
            f"{method}: bad channel found": planted.bad_channel in quality.channels,
            f"{method}: good channels dropped": len(set(quality.channels) - {planted.bad_channel}),
            f"{method}: share of bad trials found": dropped[was_planted].mean(),
            f"{method}: share of good trials dropped": dropped[~was_planted].mean(),
        }
    good = np.flatnonzero(~np.isin(plain[0].ch_names, list(bad)))
    truth = planted.responses[:, good]
    for name, evokeds in averages.items():
        estimate = np.array([one.data[good, -truth.shape[2] :] for one in evokeds[:2]])
        row[f"error: {name}"] = np.linalg.norm(estimate - truth) / np.linalg.norm(truth)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evoked_cleaning", description=__doc__)
    parser.add_argument("recordings", type=int, nargs="?", default=10)
    mne.set_log_level("error")
    rows = resumable("evoked_cleaning", replicate, range(parser.parse_args().recordings)).astype(float)
    print(rows.agg(["mean", "min", "max"]).T.round(3).to_string())
    errors = rows.filter(like="error")
    print("Recordings on which each is the nearest:", errors.idxmin(axis=1).value_counts().to_dict())
    for method in ("default", "paper"):
        wins = errors[f"error: {method}"] < errors.filter(like="plain").min(axis=1)
        print(f"{method} beats both plain means on {wins.sum()} of {len(rows)}")


if __name__ == "__main__":
    main()
