"""The trial planner: simulate a drug trial many times, analyse each, and count the successes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.fit import Outcome, compile_kernels, try_fit
from alzmodels.dcm.group.questions import Answer, kind_of
from alzmodels.dcm.joint.modes import share_modes
from alzmodels.dcm.joint.study import fit_study
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.errors import InputError
from alzmodels.evoked.head import compute_lead_field
from alzmodels.evoked.mismatch import mismatch_waveform, planar_pairs, window_amplitude
from alzmodels.evoked.statistics import independent_test, paired_test
from alzmodels.parallel import Mapper, task_seed
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import infer_groups
from alzmodels.studies.meg_dcm.group_options import GroupOptions, Planner
from alzmodels.synthetic.meg_averages import draw_moments, simulate_averages
from alzmodels.synthetic.meg_people import draw_person
from alzmodels.synthetic.meg_sensors import vectorview_info

MAX_SIMULATED_RECORDINGS = 200_000
MEASURES = ("dcm", "target", "sensor")


@dataclass(frozen=True)
class PowerCurve:
    """Power against the number of participants.

    ``power`` has the columns ``participants, measure, power, lower, upper`` (Wilson's 95% interval).
    The measure ``dcm`` counts trials whose 95% interval for ``parameter`` excludes zero on the side of
    the truth, ``target`` those that name its kind as the target, and ``sensor`` those whose mismatch
    amplitude differs at p < 0.05. ``trials`` has one row for each trial and size.
    """

    planner: Planner
    parameter: str
    power: pd.DataFrame
    trials: pd.DataFrame


@dataclass(frozen=True)
class Trial:
    """One simulated trial. The manifest has each ``amplitude``; only `paper` has ``outcomes`` yet."""

    manifest: pd.DataFrame
    recordings: list[SensorData]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class TrialSimulator:
    """Simulates planar gradiometers on the template head, and analyses them."""

    planner: Planner
    options: DcmOptions
    parameter: str
    gain: np.ndarray
    gain_gradient: np.ndarray | None
    pairs: np.ndarray

    @classmethod
    def build(cls, planner: Planner, options: DcmOptions) -> "TrialSimulator":
        info = vectorview_info()
        lead = compute_lead_field(info, options.graph.positions_mm, None)
        parameter = check_planner(planner, options)
        return cls(
            planner,
            options.of_network(options.graph),
            parameter,
            lead.gain,
            lead.gradient,
            planar_pairs(info.ch_names),
        )

    def simulate(self, n_people: int, seed: int) -> Trial:
        """Simulate a trial. The recordings depend on the seed, and not on the method."""
        planner, rows, recordings = self.planner, [], []
        for person in range(n_people):
            rng = np.random.default_rng(task_seed(seed, person))
            treatments = (0, 1) if planner.design == "crossover" else (person % 2,)
            effects = [{self.parameter: planner.effect * drug} for drug in treatments]
            sessions = draw_person(self.options, effects, rng, planner.person_spread, planner.session_spread)
            moments = draw_moments(self.gain, rng)
            for drug, parameters in zip(treatments, sessions, strict=True):
                data = simulate_averages(
                    self.options,
                    parameters,
                    self.gain,
                    rng,
                    moments=moments,
                    signal_to_noise=planner.signal_to_noise,
                    gain_gradient=self.gain_gradient if self.options.moves_dipoles else None,
                )
                deviant, standard = data.values.mT
                times_s = data.times_ms / 1000
                waveform = mismatch_waveform(deviant, standard[None], times_s, self.pairs)
                rows.append(
                    {"participant": person, "drug": drug, "amplitude": window_amplitude(waveform, times_s)}
                )
                recordings.append(data)
        outcomes = [try_fit(one, self.options) for one in recordings if self.options.method == "paper"]
        return Trial(pd.DataFrame(rows), recordings, outcomes)

    def analyse(self, trial: Trial, n_people: int, sought: tuple[str, ...] | None = None) -> Answer | None:
        """Fit and analyse the first ``n_people`` as in a real trial; None if too few could be fitted."""
        manifest, options = trial.manifest[trial.manifest["participant"] < n_people], self.options
        if options.method == "paper":
            outcomes, circuits = trial.outcomes[: len(manifest)], []
        else:
            people = manifest["participant"].astype(str).tolist()
            study, fits = fit_study(
                share_modes(trial.recordings[: len(manifest)], people, options), people, options
            )
            outcomes, circuits = [Outcome(one) for one in fits], [study]
        names = neural_prior(options).names
        plan = plan_analyses(manifest, GroupOptions(group_parameters=sought), options.method, names)
        analyses = infer_groups(plan, outcomes, circuits, options.method).analyses
        return analyses[0].answer if analyses else None


def check_planner(planner: Planner, options: DcmOptions) -> str:
    """Refuse a plan that cannot be simulated, and return the parameter that the drug acts on."""
    if 2 * max(planner.participants) * planner.trials > MAX_SIMULATED_RECORDINGS:
        raise InputError(
            f"planner: participants times trials must be at most {MAX_SIMULATED_RECORDINGS // 2}."
        )
    parameter = planner.parameter or f"blockade:{options.graph.names[0]}"
    neural_prior(options).index([parameter])
    return parameter


def plan_trial(planner: Planner, options: DcmOptions, seed: int = 0, mapper: Mapper = map) -> PowerCurve:
    """Estimate a trial's power by simulation, one task for each trial.

    A smaller trial is the first part of the largest, so each recording is simulated once. Every size
    is analysed as a study of its own.

    Examples
    --------
    >>> curve = plan_trial(Planner(effect=0.3, participants=[4], trials=2), DcmOptions())
    >>> curve.power["measure"].tolist()
    ['dcm', 'target', 'sensor']
    """
    simulator = TrialSimulator.build(planner, options)
    compile_kernels(simulator.options)
    seeds = [task_seed(seed, "planner", number) for number in range(planner.trials)]
    results = mapper(partial(_run_trial, simulator=simulator), seeds)
    trials = pd.DataFrame([{"trial": number, **row} for number, rows in enumerate(results) for row in rows])
    power = []
    for participants, own in trials.groupby("participants"):
        for measure in MEASURES:
            interval = binomtest(int(own[measure].sum()), len(own)).proportion_ci(method="wilson")
            power.append((participants, measure, own[measure].mean(), interval.low, interval.high))
    columns = ["participants", "measure", "power", "lower", "upper"]
    return PowerCurve(planner, simulator.parameter, pd.DataFrame(power, columns=columns), trials)


def _run_trial(seed: int, simulator: TrialSimulator) -> list[dict[str, float]]:
    planner, kind = simulator.planner, kind_of(simulator.parameter)
    # The ready-made analysis reports the blockade, and under `default` the time constants too.
    ready_made = kind == "blockade" or (kind.startswith("tau_") and simulator.options.method == "default")
    trial = simulator.simulate(max(planner.participants), seed)
    rows = []
    for size in sorted(set(planner.participants)):
        manifest = trial.manifest[trial.manifest["participant"] < size]
        placebo, drug = (manifest["amplitude"][manifest["drug"] == arm].to_numpy() for arm in (0, 1))
        test = (paired_test if planner.design == "crossover" else independent_test)(drug, placebo)
        row = {
            "participants": size,
            "estimate": np.nan,
            "dcm": False,
            "target": False,
            "sensor": test.p < 0.05,
        }
        if (answer := simulator.analyse(trial, size, None if ready_made else (kind,))) is not None:
            effect = answer.effects.set_index(["covariate", "parameter"]).loc["drug", simulator.parameter]
            excludes_zero = effect["lower"] * effect["upper"] > 0
            row["estimate"], row["target"] = effect["estimate"], answer.target == kind
            row["dcm"] = bool(excludes_zero and effect["estimate"] * planner.effect >= 0)
        rows.append(row)
    return rows
