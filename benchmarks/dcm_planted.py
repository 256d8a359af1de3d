"""Real recordings with their treatments shuffled, and nothing or a known effect planted in them.

A study's fit is blind to the treatments, and a person's mean holds half of the plant in any shuffle. So one
fit, of each session with and without the plant, serves all shuffles; --from-scratch fits each anew.

In `vowels`, the change comes from fits that the analysis never sees: with other seeds, and in turn with this
model, the published connections, and the published prior on capacitances too. Its size is whatever makes it
30% of the recordings' RMS. In `ketamine` it is read from planted_changes.npz, which earlier software made.

A fall in the background drive is planted too, as it is the blockade's nearest rival. --likeness shows why.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.dcm.fit import Fit
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import SIGNIFICANCE, kind_of
from alzmodels.dcm.joint.linearised import linearise_study
from alzmodels.dcm.joint.study import Circuits
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.timing import as_recorded
from benchmarks.real_studies import AUDITORY, STUDY_NAMES, Crossover, crossover, folder_of
from benchmarks.resume import resumable

SHARE_OF_RMS = 0.3
PLANTERS = {
    "this model": AUDITORY,
    "published connections": DcmOptions(network="auditory", tonic_connections=True),
    "published capacitances too": DcmOptions(
        network="auditory", tonic_connections=True, priors={"capacitance": {"sd": 0.25}}
    ),
}
_PLANTER_SEED = 101
_STORED_SIZES = {"blockade": 0.41, "tau_gaba": 0.2}
_SHARES_OF_TRIALS = {"none": 1.0, "blockade": 1.0, "tau_gaba": 0.5, "background": 0.5}


@cache
def _fitted(study: str, planter: str) -> tuple[Circuits, list[Fit]]:
    return crossover(study).fit(PLANTERS[planter], _PLANTER_SEED)


@cache
def _unplanted(study: str) -> Observations:
    return linearise_study(*crossover(study).fit())


def _changes(study: str, planter: str, kind: str, size: float) -> list[np.ndarray]:
    """Return what each person's fit predicts at the sensors when the parameter rises in every source."""
    (circuits, fits), data = _fitted(study, planter), crossover(study)
    changes = []
    for fit, recording, person in zip(
        fits, data.recordings, np.unique(data.people, return_inverse=True)[1], strict=True
    ):
        likelihood, own = (
            Likelihood(fit.data, fit.noise, fit.options, fit.step_ms),
            circuits.personal[person, 0],
        )
        rise = np.pad(
            [size * (kind_of(name) == kind) for name in fit.prior.names], (0, len(fit.observation_mean))
        )
        operator = as_recorded(recording.times_ms, fit.data.sampling.filter_weights)
        before, after = (likelihood.predict(one, operator)[0] for one in (own, own + rise))
        assert fit.data.patterns is not None
        changes.append((after - before) @ fit.data.patterns.T)
    return changes


@cache
def _plant(study: str, planter: str, kind: str) -> tuple[float, list[np.ndarray]]:
    if study == "ketamine":
        stored = np.load(folder_of(study) / "planted_changes.npz")
        names = [str(name).removesuffix("-ave.fif") for name in stored["recording"]]
        files = pd.read_csv(folder_of(study) / "manifest.csv")["file"].str.removesuffix("-ave.fif")
        return _STORED_SIZES[kind], list(stored[kind][[names.index(file) for file in files]].mT)
    size = -0.1 if kind == "background" else 0.3
    for _ in range(4):
        shares = [
            np.linalg.norm(change[:, one.times_ms <= 300])
            / np.linalg.norm(one.values[:, one.times_ms <= 300])
            for change, one in zip(
                _changes(study, planter, kind, size), crossover(study).recordings, strict=True
            )
        ]
        size *= SHARE_OF_RMS / float(np.median(shares))
    return size, _changes(study, planter, kind, size)


@cache
def _fitted_both_ways(study: str, planter: str, kind: str) -> tuple[Circuits, list[Fit]]:
    data = crossover(study)
    planted = data.plus(_plant(study, planter, kind)[1])
    return Crossover([*data.recordings, *planted.recordings], 2 * data.people, np.tile(data.drug, 2)).fit()


def run_trial(study: str, kind: str, from_scratch: bool, number: int) -> dict[str, Any]:
    data, truth = crossover(study).shuffled(number), 0.0
    planter = list(PLANTERS)[number % len(PLANTERS)] if study == "vowels" and kind != "none" else ""
    if kind == "none":
        answer = data.answer(_unplanted(study))
    elif not from_scratch:
        truth, (circuits, fits) = _plant(study, planter, kind)[0], _fitted_both_ways(study, planter, kind)
        rows = np.arange(len(data.people))
        chosen = [fits[row] for row in rows + len(rows) * data.drug.astype(int)]
        answer = data.answer(linearise_study(replace(circuits, rows=rows, people=tuple(data.people)), chosen))
    else:
        truth, changes = _plant(study, planter, kind)
        answer = data.plus([drug * change for drug, change in zip(data.drug, changes, strict=True)]).answer()
    assert answer.common is not None
    common = answer.common.set_index("parameter").loc["blockade" if kind == "none" else kind]
    return {
        "planter": planter,
        "truth": truth,
        "p": answer.p_any_change,
        "winner": answer.winner,
        "target": answer.target,
        "probability": answer.models.set_index("model")["probability"].get(kind, np.nan),
        **common[["estimate", "lower", "upper"]],
    }


def summarise(trials: pd.DataFrame, kind: str) -> dict[str, float]:
    return {
        "trials": len(trials),
        "change found": (trials["p"] < SIGNIFICANCE).sum(),
        "right kind first": (trials["winner"] == kind).sum(),
        "its mean probability": round(trials["probability"].mean(), 2),
        "right target": (trials["target"] == kind).sum(),
        "other target": (trials["target"].notna() & (trials["target"] != kind)).sum(),
        "interval holds truth": trials["truth"].between(trials["lower"], trials["upper"]).sum(),
        **trials[["truth", "estimate", "lower", "upper"]].mean().round(2),
    }


def likeness() -> pd.DataFrame:
    """Correlate the changes that are planted in `vowels`, over its recordings, each scaled by its size."""
    sizes = [one.values.std() for one in crossover("vowels").recordings]
    changes = {
        (kind, planter): np.concatenate(
            [one.ravel() / size for one, size in zip(_plant("vowels", planter, kind)[1], sizes, strict=True)]
        )
        for kind in ("blockade", "background")
        for planter in PLANTERS
    }
    return pd.DataFrame(changes).corr().round(2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dcm_planted", description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="half as many are run with the other kinds")
    parser.add_argument("--studies", nargs="+", choices=STUDY_NAMES, default=STUDY_NAMES)
    parser.add_argument("--planted", nargs="+", choices=_SHARES_OF_TRIALS, default=_SHARES_OF_TRIALS)
    parser.add_argument("--from-scratch", action="store_true")
    parser.add_argument("--likeness", action="store_true", help="only correlate the planted changes")
    arguments, rows = parser.parse_args(), {}
    if arguments.likeness:
        print(likeness().to_string())
        return
    for study in arguments.studies:
        for kind in arguments.planted:
            if study == "ketamine" and kind not in ("none", *_STORED_SIZES):
                continue
            numbers = range(round(_SHARES_OF_TRIALS[kind] * arguments.trials))
            trials = resumable(
                f"dcm_planted_{study}_{kind}" + "_from_scratch" * arguments.from_scratch,
                partial(run_trial, study, kind, arguments.from_scratch),
                numbers,
            )
            rows[study, kind, "all"] = summarise(trials, kind)
            rows |= {
                (study, kind, name): summarise(own, kind) for name, own in trials.groupby("planter") if name
            }
    print(pd.DataFrame(rows).T.to_string(float_format="{:g}".format))


if __name__ == "__main__":
    main()
