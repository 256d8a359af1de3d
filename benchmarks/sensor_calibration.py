"""How often the tests at the sensors claim an effect that is not there, in each kind of design."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.evoked.mismatch import Responses
from alzmodels.studies.meg_dcm.averages import Record, read_recordings
from alzmodels.studies.meg_dcm.manifest import Manifest, read_manifest
from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_TIMES_S = np.array([0.14, 0.15, 0.16])
_ARMS = ["placebo", "low", "high"]


def _noise(rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.standard_t(5, size)


def two_groups(rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"participant": range(24), "patient": np.arange(24) % 2, "uv": _noise(rng, 24)})


def older_patients(rng: np.random.Generator) -> pd.DataFrame:
    """Sixteen patients, 12 years older, more often men and twice as varied as 24 controls."""
    patient = np.repeat([0, 1], [24, 16])
    age, male = rng.normal(64 + 12 * patient, 6), rng.random(40) < 0.4 + 0.2 * patient
    uv = 0.1 * age + 0.5 * male + (1 + patient) * _noise(rng, 40)
    return pd.DataFrame({"participant": range(40), "patient": patient, "age": age, "sex": 1 * male, "uv": uv})


def three_parallel_arms(rng: np.random.Generator) -> pd.DataFrame:
    arm = np.repeat([0, 1, 2], [16, 10, 8])
    return pd.DataFrame(
        {"participant": range(34), "drug": np.take(_ARMS, arm), "uv": (1 + arm / 2) * _noise(rng, 34)}
    )


def three_arm_crossover(rng: np.random.Generator) -> pd.DataFrame:
    """Twelve people, who miss one session in ten."""
    person, arm = np.divmod(np.arange(36), 3)
    uv = 2 * _noise(rng, 12)[person] + (1 + arm / 2) * _noise(rng, 36)
    return pd.DataFrame({"participant": person, "drug": np.take(_ARMS, arm), "uv": uv})[rng.random(36) > 0.1]


def trial_with_baseline(rng: np.random.Generator) -> pd.DataFrame:
    """Twenty people, who all decline; half start the drug after their baseline."""
    person, years = np.divmod(np.arange(40), 2)
    uv = 2 * _noise(rng, 20)[person] + years + _noise(rng, 40)
    return pd.DataFrame({"participant": person, "years": years, "drug": person % 2 * years, "uv": uv})


def claims(people: pd.DataFrame, method: str = "default") -> bool:
    """Whether the analysis of the drug or the diagnosis finds any effect, at a corrected p under 0.05."""
    records = []
    for uv in people["uv"]:
        levels = 1e-6 * np.array([[uv], [0.0]])
        conditions, waveforms = ("deviant", "standard"), levels + 0 * _TIMES_S
        records.append(
            Record(
                [],
                responses=Responses("eeg", conditions, _TIMES_S, waveforms, ("fz",), np.ones((1, 3)), levels),
            )
        )
    named = "drug" in people and not pd.api.types.is_numeric_dtype(people["drug"])
    settings = MegDcmSettings(method=method, reference_levels={"drug": "placebo"} if named else {})
    recordings = people.drop(columns="uv").assign(session="", study="").reset_index(drop=True)
    test = compare_mismatch(Manifest(Path(), recordings, ()), records, settings).tests[0]
    return any(effect.p_corrected < 0.05 for effect in test.effects)


def real_amplitudes(path: Path) -> Callable[[np.random.Generator], pd.DataFrame]:
    """Return a design that deals a real study's people into two groups at random."""
    manifest, settings = read_manifest(path), MegDcmSettings()
    records = [reading.record for reading in read_recordings(manifest, settings)]
    amplitudes = compare_mismatch(manifest, records, settings).recordings["amplitude"]
    people = pd.factorize(manifest.recordings["participant"])[0]

    def real_people_in_two_groups(rng: np.random.Generator) -> pd.DataFrame:
        groups = rng.permutation(people.max() + 1) % 2
        return pd.DataFrame({"participant": people, "patient": groups[people], "uv": amplitudes})

    return real_people_in_two_groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=int)
    parser.add_argument("--manifest", type=Path, help="a real study, whose people are also dealt into groups")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    designs = [two_groups, older_patients, three_parallel_arms, three_arm_crossover, trial_with_baseline]
    cases = [(design, "default") for design in designs] + [(two_groups, "paper"), (older_patients, "paper")]
    if arguments.manifest:
        cases.append((real_amplitudes(arguments.manifest), "default"))
    for design, method in cases:
        rng = np.random.default_rng(arguments.seed)
        count = sum(claims(design(rng), method) for _ in range(arguments.studies))
        print(
            f"{design.__name__}, {method}: {count} of {arguments.studies} ({count / arguments.studies:.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()
