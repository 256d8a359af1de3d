"""How far a real study's answer moves with 1% of noise, or with its rows, channels and sources reordered."""

import argparse
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import SIGNIFICANCE, Answer
from alzmodels.dcm.joint.linearised import linearise_study
from alzmodels.dcm.network import AUDITORY as NETWORK
from alzmodels.parallel import task_seed
from benchmarks.real_studies import AUDITORY, STUDY_NAMES, Crossover, crossover
from benchmarks.resume import resumable


def _study(name: str) -> Crossover:
    return crossover(name) if name == "ketamine" else crossover(name).shuffled(0)


@cache
def _original(name: str) -> Answer:
    return _study(name).answer()


def _with_noise(study: Crossover, rng: np.random.Generator) -> Answer:
    return study.plus(
        [rng.normal(0, 0.01 * one.values.std(), one.values.shape) for one in study.recordings]
    ).answer()


def _reordered(study: Crossover, rng: np.random.Generator) -> Answer:
    rows, sources = rng.permutation(len(study.people)), rng.permutation(len(NETWORK.names))
    recordings = []
    for row in rows:
        one = study.recordings[row].of_sources(sources.tolist())
        channels = rng.permutation(len(one.gain))
        recordings.append(replace(one, values=one.values[..., channels], gain=one.gain[channels]))
    places = list(NETWORK.sources.items())
    network = NETWORK.model_copy(update={"sources": dict(places[source] for source in sources)})
    reordered = Crossover(recordings, [study.people[row] for row in rows], study.drug[rows])
    return reordered.answer(linearise_study(*reordered.fit(AUDITORY.of_network(network))))


def _effects(answer: Answer) -> pd.DataFrame:
    effects = pd.concat([answer.effects, answer.common]).query("covariate == 'drug'")
    return effects.drop_duplicates("parameter").set_index("parameter")


def _verdict(answer: Answer) -> tuple[bool, str | None]:
    return (answer.p_any_change or 0) < SIGNIFICANCE, answer.target


def run_trial(name: str, number: int) -> dict[str, Any]:
    """The first trial reorders everything, and the rest add noise."""
    change = _with_noise if number else _reordered
    before, after = (
        _original(name),
        change(_study(name), np.random.default_rng(task_seed(0, "stability", number))),
    )
    moves = abs(_effects(after)["estimate"] - _effects(before)["estimate"]) / _effects(before)["sd"]
    return {
        "change": "1% noise" if number else "reordered",
        "largest move (SDs)": moves.max(),
        "of": moves.idxmax(),
        "p before": before.p_any_change,
        "p after": after.p_any_change,
        "same verdict": _verdict(before) == _verdict(after),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dcm_stability", description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--studies", nargs="+", choices=STUDY_NAMES, default=STUDY_NAMES)
    arguments = parser.parse_args()
    for name in arguments.studies:
        trials = resumable(f"dcm_stability_{name}", partial(run_trial, name), range(arguments.trials))
        print(name, trials.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
