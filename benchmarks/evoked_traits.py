"""A known response, under seeded mixtures of what laboratories' files bring: is it the clean average?"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.average import Average, average_from_evoked
from alzmodels.evoked.electrodes import electrode_key
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.projection import sensor_names
from alzmodels.evoked.raw import average_raw
from alzmodels.evoked.reading import read_recording
from benchmarks import lab_files
from benchmarks.lab_files import NAMES, Run, oddball, response_uv

TOLERANCE = 0.05
"""Of the response's size. One sample late at 500 Hz is 0.06."""
RAW_WRITERS: dict[str, Callable[[Run, Path], Path]] = {
    "FIF": lab_files.write_fif,
    "BrainVision": lab_files.write_brainvision,
    "EDF": lab_files.write_edf,
    "BDF of unknown length": partial(lab_files.write_edf, suffix=".bdf", records=-1),
    "EEGLAB": lab_files.write_eeglab,
    "EEGLAB v7.3": partial(lab_files.write_eeglab, v73=True),
    "FieldTrip": lab_files.write_fieldtrip,
    "SPM": lab_files.write_spm,
    "SPM v7.3": partial(lab_files.write_spm, v73=True),
    "BIDS": lab_files.write_bids,
}
_SPELLINGS = ("{}", "EEG {}-Ref", "{}-A1", "RDA_{}", "{}..")
_TRIGGERS = (
    "pulses",
    "long pulses",
    "held",
    "markers",
    "float markers",
    "tagged markers",
    "markers beside one code",
)
_LINE_TRAITS = (
    "inverted",
    "offset",
    "detector",
    "button",
    "ragged edges",
    "rounding",
    "idle channel",
    "rival",
)


def draw_traits(rng: np.random.Generator) -> dict[str, object]:
    traits = {
        name: bool(rng.random() < 0.3) for name in (*_LINE_TRAITS, "pooled", "breaks", "dead", "second run")
    }
    traits["rival"] &= bool(rng.random() < 0.4)
    choices = {
        "format": list(RAW_WRITERS),
        "triggers": [*_TRIGGERS, "pulses", "pulses"],
        "spelling": _SPELLINGS,
    }
    return traits | {name: str(rng.choice(options)) for name, options in choices.items()}


def _add_triggers(run: Run, traits: dict[str, object], rng: np.random.Generator) -> dict[str, str]:
    """Give the run its events, and return the conditions that a user would ask for."""
    tone, style = np.arange(len(run.onsets)), traits["triggers"]
    codes = np.where(run.is_deviant, 2 + traits["pooled"] * (tone % 2), 1)
    asked = {"deviant": "2+3" if traits["pooled"] else "2", "standard": "1"}
    line = run.pulses(codes)
    if style == "long pulses":
        line = run.pulses(codes, seconds=rng.choice([0.15, 0.3, 0.58]))
    elif style == "held":
        codes, asked = 100 + (tone + 1) % 5, {"deviant": "100", "standard": "104"}
        line = run.pulses(codes, seconds=1.0)
    elif style in ("markers", "float markers"):
        labels = codes.astype(float if style == "float markers" else int).astype(str).tolist()
        run.markers = [*zip(run.onsets, labels, strict=True), *((at + 50, "20") for at in run.onsets[::3])]
    elif style == "tagged markers":
        run.marked()
        run.markers = [(at, f"{label}/{('high', 'low')[n % 2]}") for n, (at, label) in enumerate(run.markers)]
        asked = {}
    elif style == "markers beside one code":
        run.marked()
        line, asked = run.pulses(np.ones_like(codes)), {}
    if style in ("pulses", "long pulses", "held", "markers beside one code"):
        run.lines["Status"] = _spoiled(line, run, traits, rng)
    if traits["idle channel"]:
        run.lines = {"STI101": np.zeros_like(line)} | run.lines
    if traits["rival"]:  # a response box that uses the tones' codes
        run.lines["Trigger"] = np.roll(run.pulses(codes), run.rate_hz // 4)
    return asked


def _spoiled(line: np.ndarray, run: Run, traits: dict[str, object], rng: np.random.Generator) -> np.ndarray:
    if traits["ragged edges"]:  # the lowest of a code's bits rises a sample late
        line = np.where(line > 1, line & (~1 | np.roll(line, 1)), line)
    for onset in run.onsets if traits["detector"] else ():
        line[onset + rng.integers(0, 5) :][: run.rate_hz // 20] |= 256
    for press in rng.integers(1, len(line), 12) if traits["button"] else ():
        line[press : press + rng.integers(run.rate_hz // 10, run.rate_hz)] |= 4096
    line = line ^ 255 * traits["inverted"] | 0x6000 * traits["offset"]
    return line * (1 - 1e-7 * traits["rounding"])


def _write_run(
    stem: Path, traits: dict[str, object], rng: np.random.Generator, *, second: bool
) -> tuple[Path, dict[str, str], int]:
    """Return the file, the conditions to ask for, and how many deviants are whole."""
    run = oddball(rng, int(rng.choice([250, 500, 1000])), tones=40)
    asked, whole = _add_triggers(run, traits, rng), int(run.is_deviant.sum())
    if traits["breaks"]:
        record = run.rate_hz // 5
        run.cuts = [(onset // record + 1) * record for onset in run.onsets[run.is_deviant][[1, 4]]]
        for cut in run.cuts:
            run.microvolts[:, cut:] += rng.normal(0, 60, (len(NAMES), 1))
        whole -= len(run.cuts)
    if traits["dead"]:
        run.microvolts[NAMES.index("C4")] = 0
    order = rng.permutation(len(NAMES)) if second else np.arange(len(NAMES))
    run.names, run.microvolts = (
        [traits["spelling"].format(NAMES[row]) for row in order],
        run.microvolts[order],
    )
    return RAW_WRITERS[traits["format"]](run, stem), asked, whole


def error_of(average: Average) -> float:
    """Return the distance of the deviant and the standard from what was planted, over its size."""
    keys = [name.lower() for name in NAMES]
    rows = [keys.index(electrode_key(name)) for name in sensor_names(average.info)]
    truth = 1e-6 * np.array([response_uv(name, average.times_s)[rows] for name in ("deviant", "standard")])
    ours = average.data[[average.conditions.index(name) for name in ("deviant", "standard")]]
    return float(np.linalg.norm(ours - truth) / np.linalg.norm(truth))


def replicate(seed: int, folder: Path) -> dict[str, object]:
    """Return the traits, and an ``outcome``: clean, ambiguous (rightly refused), wrong or refused."""
    traits = draw_traits(rng := np.random.default_rng(seed))
    written = [
        _write_run(folder / f"run{number}", traits, rng, second=number > 0)
        for number in range(1 + traits["second run"])
    ]
    paths, asked, whole = zip(*written, strict=True)
    # A rival matters only if it holds the codes asked for, and BIDS says that events.tsv has the last word.
    in_table = traits["format"] == "BIDS" and "markers" in traits["triggers"]
    is_ambiguous = bool(traits["rival"] and asked[0] and not in_table)
    try:
        runs = [read_recording(path) for path in paths]
        evokeds, _ = average_raw(runs, RecordingOptions(conditions=asked[0]))
    except InputError as error:
        named = is_ambiguous and "ambiguous" in str(error) and "Trigger" in str(error)
        return traits | {"outcome": "ambiguous" if named else "refused", "detail": str(error)}
    average = average_from_evoked(evokeds)
    error, lost = error_of(average), sum(whole) - evokeds[0].nave
    right = (
        error < TOLERANCE and 0 <= lost <= 2 and len(average.dropped) == traits["dead"] and not is_ambiguous
    )
    return traits | {
        "outcome": "clean" if right else "wrong",
        "error": error,
        "detail": f"{lost} deviants lost",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evoked_traits", description=__doc__)
    parser.add_argument("mixtures", type=int, nargs="?", default=1000)
    parser.add_argument(
        "--first", type=int, default=2000, help="the first seed; lower ones served development"
    )
    arguments, rows = parser.parse_args(), {}
    mne.set_log_level("error")
    for seed in range(arguments.first, arguments.first + arguments.mixtures):
        with TemporaryDirectory() as folder:
            rows[seed] = replicate(seed, Path(folder))
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(pd.crosstab(table["format"], table["outcome"], margins=True).to_string())
    print(f"Error: median {table['error'].median():.3f}, largest {table['error'].max():.3f}")
    for seed, row in table[table["outcome"].isin(["wrong", "refused"])].iterrows():
        print(seed, {name: value for name, value in row.items() if value})


if __name__ == "__main__":
    main()
