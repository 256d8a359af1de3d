"""How often each method finds a planted drug effect, and how often one that is not there.

Crossovers of 19 people at an RMS signal-to-noise ratio of 2. All methods see the same recordings.
The "backward" scenarios have six sources, and the others two. In "backward_alike", people differ by a
quarter of a prior SD and sessions by a twentieth, so that the signal reaches everyone's frontal sources.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from scipy.signal import butter, sosfilt

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.timing import SAMPLE_MS
from alzmodels.evoked.filtering import Filter, impulse_response
from alzmodels.parallel import task_seed
from alzmodels.studies.meg_dcm.group_options import Planner
from alzmodels.studies.meg_dcm.planner import TrialSimulator
from benchmarks.resume import resumable

PEOPLE = 19
REPORTED, BACKWARD = "blockade:left_ipc", "backward_ampa:left_ifg->left_stg"
HIGH_PASS = Filter("highpass", (1.0,), order=2, causal=True)
# The drug's action, and the share of `--trials` that is run. "elsewhere" draws a new parameter each time.
SCENARIOS = {
    "blockade": (Planner(effect=0.41, parameter=REPORTED), 1.0),
    "none": (Planner(effect=0.0), 1.0),
    "gaba": (Planner(effect=0.41, parameter="tau_gaba:left_ipc"), 0.5),
    "elsewhere": (Planner(effect=0.41, parameter="background"), 1.0),
    "backward": (Planner(effect=1.0, parameter=BACKWARD), 0.25),
    "backward_alike": (
        Planner(effect=1.0, parameter=BACKWARD, person_spread=0.25, session_spread=0.05),
        0.25,
    ),
}
METHODS = ("default", "paper")


def _high_passed(data: SensorData, is_told: bool) -> SensorData:
    values = sosfilt(butter(2, 1.0, "highpass", fs=500, output="sos"), data.values, axis=1)
    return replace(data, values=values, filter_response=impulse_response((HIGH_PASS,) * is_told, SAMPLE_MS))


def run_trial(scenario: str, high_pass: str, simulator: TrialSimulator, number: int) -> dict[str, Any]:
    start = time.process_time()
    seed = task_seed(0, "recovery", scenario, number)
    if scenario == "elsewhere":
        names = neural_prior(simulator.options).names
        others = [name for name in names if not name.startswith(("blockade", "tau_"))]
        simulator = replace(simulator, parameter=others[seed % len(others)])
    trial = simulator.simulate(PEOPLE, seed)
    if high_pass != "none":
        trial = replace(
            trial, recordings=[_high_passed(one, high_pass == "told") for one in trial.recordings]
        )
    is_backward = simulator.parameter == BACKWARD
    reported = BACKWARD if is_backward else REPORTED
    answer = simulator.analyse(trial, PEOPLE, ("backward_ampa",) if is_backward else None)
    assert answer is not None, "too few recordings could be fitted"
    effects = answer.effects.set_index(["covariate", "parameter"]).loc["drug"]
    excludes_zero = effects["lower"] * effects["upper"] > 0
    return {
        **effects.loc[reported, ["estimate", "sd", "lower", "upper"]],
        "planted_on": simulator.parameter,
        "right_excludes_zero": excludes_zero[reported.replace("left", "right")],
        "winner": answer.winner,
        "target": answer.target,
        "elsewhere": answer.elsewhere,
        "settled": answer.settled,
        "p": answer.p_any_change,
        "failed_fits": 2 * PEOPLE - len(answer.recordings),
        "cpu_seconds": time.process_time() - start,
    }


def summarise(trials: pd.DataFrame, truth: float) -> dict[str, Any]:
    return {
        "trials": len(trials),
        "mean estimate": round(trials["estimate"].mean(), 3),
        "SD of estimates": round(trials["estimate"].std(), 3),
        "mean posterior SD": round(trials["sd"].mean(), 3),
        "left interval above zero": (trials["lower"] > 0).sum(),
        "left interval below zero": (trials["upper"] < 0).sum(),
        "left interval holds the truth": ((trials["lower"] <= truth) & (truth <= trials["upper"])).sum(),
        "right interval excludes zero": trials["right_excludes_zero"].sum(),
        "change found": (trials["p"].astype(float) < 0.05).sum(),
        "winner": trials["winner"].value_counts().to_dict(),
        "target named": trials["target"].value_counts().to_dict(),
        "effect elsewhere found": (trials["elsewhere"].astype(float) > 0.9).sum(),
        "not settled": (~trials["settled"]).sum(),
        "failed fits": trials["failed_fits"].sum(),
        "CPU s a trial": round(trials["cpu_seconds"].mean(), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.group_recovery", description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=40, help="with an effect on the blockade, and with none"
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument(
        "--high-pass",
        choices=("none", "told", "untold"),
        default="none",
        help="causal, at 1 Hz; default only",
    )
    arguments = parser.parse_args()
    for method in arguments.methods:
        for scenario in arguments.scenarios:
            planner, share = SCENARIOS[scenario]
            network = "auditory" if planner.parameter == BACKWARD else "parietal"
            simulator = TrialSimulator.build(planner, DcmOptions(method=method, network=network))
            numbers = range(round(share * arguments.trials))
            run = partial(run_trial, scenario, arguments.high_pass, simulator)
            trials = resumable(f"group_{method}_{scenario}_{arguments.high_pass}", run, numbers)
            truth = planner.effect * (simulator.parameter in (REPORTED, BACKWARD))
            print(f"\n{method}, drug effect: {scenario}")
            print(
                "\n".join(f"  {name}: {value}" for name, value in summarise(trials, truth).items()),
                flush=True,
            )


if __name__ == "__main__":
    main()
