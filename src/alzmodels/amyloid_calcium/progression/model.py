"""The cohort model with one course, made ready for one cohort."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.inference.modes import Mode, climb, find_mode, log_density
from alzmodels.amyloid_calcium.inference.priors import Priors
from alzmodels.amyloid_calcium.progression.course import Course, Shape, Values
from alzmodels.amyloid_calcium.progression.design import Design, Visits
from alzmodels.amyloid_calcium.progression.feedback_course import feedback_course
from alzmodels.amyloid_calcium.progression.free_course import free_course
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.progression.parameters import ABSENT, ADDITIONS, cohort_priors
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.compiled.lanes import N_LANES
from alzmodels.errors import InputError
from alzmodels.parallel import task_seed

GRID_TOLERANCE = 0.3
"""The most that a finer grid may move any parameter, in the posterior SDs of up to 2,000 people."""

_FINEST, _PEOPLE_IN_FULL = 4, 2000
_HELD_AT_MODE = ("outlier_size", "switch_sd", "wander_years")
"""These bear on no result, and their narrow ridges would double the cost of sampling."""
_FOLDS = 5
_PLAUSIBLE_BURDENS = -1.0, 4.0


@dataclass(frozen=True)
class CohortModel:
    """The model, made ready for one cohort.

    Attributes
    ----------
    influx
        V2 after the step, for the feedback course.
    fineness, grid_error
        Each step of fineness adds 16 nodes. The error is how far 32 more would move the mode, in SDs.
    power
        What the likelihood was raised to. It is below one only in fits that version 0.1 stored.
    design
        None in those fits too, which allow for nothing but APOE4.
    fixed
        Parameters that are held at their mode, or at zero where the fit has no need of them.
    """

    biomarker: Biomarker
    influx: float
    fineness: int
    grid_error: float
    power: float
    mode: Mode
    shape: Shape = "feedback"
    design: Design | None = None
    fixed: dict[str, float] = field(default_factory=dict)

    def design_for(self, cohort: Cohort) -> Design:
        """Return the design by which to read a cohort. Refuse one that is on another scale."""
        design, theirs = self.design or Design(cohort.assay), cohort.assay
        ours = design.assay
        if (self.biomarker, ours.name) != (theirs.biomarker, theirs.name):
            fitted = f"{ours.name} ({ours.unit})" if self.design else self.biomarker
            raise InputError(
                f"The fit is of {fitted}, but these people have {theirs.name} ({theirs.unit}). "
                "Place them on a fit of their own marker."
            )
        if cohort.visits.empty:
            raise InputError(
                "Nobody has a usable value with an age. Check the identifier, age and value columns."
            )
        visits = design.lay_out(cohort)
        shifts = np.take(design.tracer_shifts or (0,), visits.tracer)
        burden = ours.direction * np.median(visits.signal - shifts) / ours.span
        if not _PLAUSIBLE_BURDENS[0] < burden < _PLAUSIBLE_BURDENS[1]:
            raise InputError(
                f"These values are far from those of the fit, whose threshold is {ours.threshold:g} "
                f"({ours.unit}). Check the unit and the assay."
            )
        return design

    def likelihood(
        self, design: Design, visits: Visits, names: tuple[str, ...], finer: int = 0
    ) -> CohortLikelihood:
        course = make_course(design, self.shape, self.influx, self.fineness + finer)
        return CohortLikelihood(course, design, visits, names, self.fixed)


def make_course(design: Design, shape: Shape, influx: float, fineness: int) -> Course:
    if shape == "feedback":
        return feedback_course(influx, design.assay.link)
    # Onset is dated at the threshold, unless that is too near either end of the rise to be seen well.
    anchor = float(np.clip(design.assay.threshold_burden, 0.15, 0.6))
    return free_course(anchor, N_LANES * fineness, drifting=shape != "no_change")


def _coarsest(design: Design, shape: Shape) -> int:
    return 1 + (shape != "feedback" and not design.assay.in_logs)


@dataclass(frozen=True)
class Problem:
    """A model at its mode, with the visits that it was fitted to."""

    model: CohortModel
    design: Design
    visits: Visits

    @cached_property
    def priors(self) -> Priors:
        priors = cohort_priors(self.design, self.model.shape).by_name
        return Priors({name: prior for name, prior in priors.items() if name not in self.model.fixed})

    @cached_property
    def likelihood(self) -> CohortLikelihood:
        return self.model.likelihood(self.design, self.visits, tuple(self.priors.names))

    def changed(self, **fields: object) -> "Problem":
        return replace(self, model=replace(self.model, **fields))  # type: ignore[arg-type]

    def climbed_from(self, scores: np.ndarray) -> "Problem":
        return self.changed(mode=find_mode(self.likelihood, self.priors, scores))

    def without_diagnoses(self) -> "Problem":
        """Return the model of the cohort as recruited, at its own mode."""
        if not self.design.by_diagnosis:
            return self
        design, visits = (
            replace(self.design, by_diagnosis=False),
            replace(self.visits, diagnosis=0 * self.visits.diagnosis),
        )
        plain = Problem(replace(self.model, design=design), design, visits)
        scores = self.model.mode.scores[np.isin(self.priors.names, plain.priors.names)]
        # A folded score has no slope at zero, so a climb would never leave it.
        return plain.climbed_from(np.where(plain.priors.folded, np.maximum(np.abs(scores), 0.3), scores))

    def simplified(self) -> "Problem":
        """Take out each pair of `ADDITIONS` that the data do not need, by the Bayesian information criterion.

        They can only be positive, so where they are absent they would pull the other estimates one way.
        """
        problem = self
        for names in ADDITIONS:
            kept = ~np.isin(problem.priors.names, names)
            simpler = problem.changed(fixed=problem.model.fixed | {name: ABSENT[name] for name in names})
            simpler = simpler.climbed_from(problem.model.mode.scores[kept])
            loss = problem.model.mode.log_density - simpler.model.mode.log_density
            if loss < len(names) / 2 * np.log(self.visits.first_age.size):
                problem = simpler
        return problem

    def held_out_scores(self, seed: int) -> np.ndarray:
        """Return the log chance of each person's later visits given their first, by a fit without them."""
        likelihood, people = self.likelihood, self.visits.first_age.size
        firsts = replace(likelihood, visits=self.visits.where(self.visits.number == 0))
        folds, scores = (
            np.random.default_rng(task_seed(seed, "folds")).permutation(people) % _FOLDS,
            np.empty(people),
        )
        for fold in range(_FOLDS):
            held = folds == fold
            mode = climb(replace(likelihood, weights=1.0 * ~held), self.priors, self.model.mode)
            theta = self.priors.values(mode.scores)
            scores[held] = (likelihood.by_person(theta) - firsts.by_person(theta))[held]
        return scores


def _starts(problem: Problem) -> list[np.ndarray]:
    """Start from the priors' centres, but off zero where a score is folded, and at the data's own level."""
    priors, assay = problem.priors, problem.design.assay
    values: Values = dict(zip(priors.names, priors.values(0.7 * priors.folded), strict=True))
    if not problem.design.screen:
        own = problem.visits.signal[problem.visits.tracer == 0]
        healthiest = np.quantile(assay.direction * own, 0.15)
        values["level"] = assay.direction * min(healthiest, assay.threshold_burden * assay.span / 2)
    clocks = [{"clock": 9.0}, {"clock": 22.0}] if "clock" in values else [{}]
    return [priors.scores(np.array(list((values | clock).values()))) for clock in clocks]


def _grid_error(problem: Problem) -> float:
    mode, likelihoods = problem.model.mode, (problem.changed(fineness=problem.model.fineness + 2), problem)
    finer, coarse = (log_density(each.likelihood, each.priors, mode.scores)[1] for each in likelihoods)
    moved = mode.root @ mode.root.T @ (finer - coarse) / np.linalg.norm(mode.root, axis=1)
    return float(np.abs(moved).max() / max(problem.visits.first_age.size / _PEOPLE_IN_FULL, 1) ** 0.5)


def prepare(design: Design, visits: Visits, shape: Shape, influx: float) -> Problem:
    """Find the mode, and refine the grid of nodes until it no longer matters."""
    fineness, unknown = _coarsest(design, shape), Mode(np.zeros(0), np.zeros(0), 0.0)
    model = CohortModel(design.assay.biomarker, influx, fineness, 0.0, 1.0, unknown, shape, design)
    problem = Problem(model, design, visits)
    problem = max(map(problem.climbed_from, _starts(problem)), key=lambda each: each.model.mode.log_density)
    while (error := _grid_error(problem)) > GRID_TOLERANCE and problem.model.fineness < _FINEST:
        problem = problem.changed(fineness=problem.model.fineness + 1)
        problem = problem.changed(mode=climb(problem.likelihood, problem.priors, problem.model.mode))
    mode, held = problem.model.mode, np.isin(problem.priors.names, _HELD_AT_MODE)
    values = zip(problem.priors.names, problem.priors.values(mode.scores).tolist(), strict=True)
    precision = np.linalg.inv(mode.root @ mode.root.T)[~held][:, ~held]
    mode = Mode(mode.scores[~held], np.linalg.cholesky(np.linalg.inv(precision)), mode.log_density)
    return problem.changed(mode=mode, grid_error=error, fixed={n: x for n, x in values if n in _HELD_AT_MODE})
