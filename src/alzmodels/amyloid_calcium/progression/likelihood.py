"""The cohort model's likelihood: the chance of each person's values, given how they came to be recruited.

    place_i = pace x exp(covariates_i . speed effects) x speed_i x (age - onset_i)
    onset_i ~ Normal(onset + apoe4_shift x alleles_i + covariates_i . onset effects, onset_sd)
    signal  = level +/- span x (burden(place_i) + wander_i) + offset_i + error

Recruitment by diagnosis or by a screen is allowed for by dividing by the chance of being recruited. That
chance is the likelihood of a *stand-in*: someone of the same age, traits and diagnosis, of whom nothing is
known but that they passed any screen.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alzmodels.amyloid_calcium.progression.course import MOST_ROWS, ROW_YEARS, Course, Values
from alzmodels.amyloid_calcium.progression.design import Design, Visits
from alzmodels.amyloid_calcium.progression.filter_kernel import Belief, Errors, Rows, run_filter
from alzmodels.amyloid_calcium.progression.onset_kernel import (
    Diagnoses,
    cell_moments,
    cell_moments_gradient,
    diagnosis_chances,
)
from alzmodels.amyloid_calcium.progression.parameters import ABSENT
from alzmodels.amyloid_calcium.progression.tables_kernel import pack_tables, unpack_gradient
from alzmodels.compiled.lanes import N_LANES

_STRAY_SHARE = 3e-4
"""Spread over all nodes, so that nobody is impossible and single precision's errors do not show."""
_LEAST_SHARE = 1e-6
LEAST_OUTLIER_SHARE = 1e-3
"""Added to ``outlier_share``: no assay is free of blunders, and one value should not decide that it is."""
_NO_BELIEFS = np.zeros((0, 0, 0), np.float32)


class Evaluation(NamedTuple):
    """The weighted sum, each person's term, and the derivatives by name and in each group's predictors."""

    total: float
    by_person: np.ndarray
    d_values: Values
    d_onset: np.ndarray
    d_log_speed: np.ndarray


@dataclass(frozen=True)
class CohortLikelihood:
    """The likelihood of the parameters ``names``.

    Attributes
    ----------
    fixed
        Parameters that are held at a value.
    weights
        How often each person counts. None is once. Those who do not count take no time, and have no term.
    pooled
        Whether people with the same traits and age in whole years share a prior, which saves time.
    """

    course: Course
    design: Design
    visits: Visits
    names: tuple[str, ...]
    fixed: Values = field(default_factory=dict)
    weights: np.ndarray | None = None
    pooled: bool = True

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        values = self.named(theta)
        found = self.evaluate(values, *self.predictors(values))
        slopes, (onset_terms, speed_terms) = found.d_values, self._terms
        slopes[self.course.onset] = found.d_onset.sum()
        slopes.update(zip(onset_terms, (found.d_onset @ self._groups.traits).tolist(), strict=True))
        slopes.update(zip(speed_terms, (found.d_log_speed @ self._groups.traits).tolist(), strict=True))
        return found.total, np.array([slopes[name] for name in self.names])

    def named(self, theta: np.ndarray) -> Values:
        return (
            ABSENT
            | {"span": self.design.assay.span}
            | self.fixed
            | dict(zip(self.names, theta.tolist(), strict=True))
        )

    def by_person(self, theta: np.ndarray) -> np.ndarray:
        values = self.named(theta)
        return self.evaluate(values, *self.predictors(values), with_slopes=False).by_person

    def beliefs(self, values: Values) -> tuple[Belief, np.ndarray]:
        """Return what is believed of each person at each node, and the nodes' chances: (people, nodes)."""
        people, fields = self.visits.first_age.size, len(Belief._fields) + 1
        blocks = self.course.years.size // N_LANES
        packed = np.empty((self._rows.group.size, blocks, fields * N_LANES), np.float32)
        self.evaluate(values, *self.predictors(values), with_slopes=False, beliefs=packed)
        *belief, chances = packed[:people].reshape(people, blocks, fields, N_LANES).transpose(2, 0, 1, 3)
        return Belief(*belief), chances.reshape(people, -1)

    @property
    def group(self) -> np.ndarray:
        """Each person's group."""
        return self._groups.of_person

    def predictors(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's mean age at onset, and the log of its speed."""
        onset, speed = (
            self._groups.traits @ [values.get(term, 0.0) for term in terms] for terms in self._terms
        )
        return values[self.course.onset] + onset, speed

    def pace(self, values: Values, log_speed: np.ndarray) -> np.ndarray:
        """Return the median pace. The course's clock is the mean, which log-normal speeds put above it."""
        mean = values[self.course.clock] / self.course.usual_clock
        return mean * np.exp(log_speed - values["speed_sd"] ** 2 / 2)

    def scales(self, values: Values) -> np.ndarray:
        """Return each tracer's signal in health, and its change with one unit of burden: (tracers, 2)."""
        level, rise = values["level"], self.design.assay.direction * values["span"]
        others = [
            (level + values[f"tracer_shift:{name}"], rise * values[f"tracer_gain:{name}"])
            for name in self.design.tracers[1:]
        ]
        return np.array([(level, rise), *others])

    @staticmethod
    def errors(values: Values) -> Errors:
        """``noise_sd`` is the usual error halfway up the course."""
        sd, growth = values["noise_sd"] / values["span"], values["noise_growth"]
        share, switch = (
            min(values["outlier_share"] + LEAST_OUTLIER_SHARE, 0.999),
            values["switch_sd"] / values["span"],
        )
        return Errors(sd * (1 - growth / 2), sd * growth, share, 1 + values["outlier_size"] ** 2, switch**2)

    def evaluate(
        self,
        values: Values,
        onset: np.ndarray,
        log_speed: np.ndarray,
        *,
        with_slopes: bool = True,
        beliefs: np.ndarray = _NO_BELIEFS,
    ) -> Evaluation:
        course, groups, rows = self.course, self._groups, self._rows
        pace, onset_sd, span = self.pace(values, log_speed), values[course.onset_sd], values["span"]
        reach = (pace * groups.follow_up).max() / ROW_YEARS
        tables, chances, pull_back = course.tabulate(values, int(min(MOST_ROWS, reach + 3)))
        packed, offsets = pack_tables(tables, self._widths, (values["offset_sd"] / span) ** 2)

        past, slowness = (groups.age - onset) / onset_sd, 1 / (pace * onset_sd)
        onsets = past.astype(np.float32), slowness.astype(np.float32), values["speed_sd"], course.edges
        by_cell, chances = cell_moments(*onsets), chances.astype(np.float32)
        moments = by_cell.transpose(0, 2, 1) @ chances
        moments[0] += _STRAY_SHARE / offsets.size
        moments[0, :, 0] = 1
        never, link = min(values["never_share"] + _LEAST_SHARE, 1 - _LEAST_SHARE), self._link(values)
        weights = diagnosis_chances(course.stages, link, np.zeros((4, offsets.size)))[0]
        weights[:, 0] *= never / (1 - never)

        scales, errors = self.scales(values), self.errors(values)
        logs, d_packed, d_log_pace, d_moments, d_weights, d_offsets, d_scales, d_errors = run_filter(
            rows,
            packed,
            pace / ROW_YEARS,
            moments,
            weights.astype(np.float32),
            offsets,
            scales,
            errors,
            with_slopes,
            beliefs,
        )
        people, exact = groups.of_person.size, self._exact_visits
        by_person = logs[:people] - logs[people + self._stand_ins[0]] - exact @ np.log(np.abs(scales[:, 1]))
        total = rows.weight[:people] @ by_person
        if not with_slopes:
            return Evaluation(total, by_person, {}, np.zeros(0), np.zeros(0))

        d_scales[:, 1] -= rows.weight[:people] @ exact / scales[:, 1]

        d_past, d_log_slowness, d_speed_sd = cell_moments_gradient(
            *onsets, chances @ d_moments.transpose(0, 2, 1)
        )
        d_log_pace -= d_log_slowness
        d_speed_sd -= values["speed_sd"] * d_log_pace.sum()
        d_weights, d_offsets = d_weights.reshape(4, -1).astype(float), d_offsets.ravel()
        d_tables = unpack_gradient(tables, self._widths, d_packed, d_offsets)
        d_values = pull_back(d_tables, (by_cell @ d_moments).sum(axis=0))
        d_values.update(
            zip(link._fields, diagnosis_chances(course.stages, link, d_weights)[1].tolist(), strict=True)
        )
        d_values[course.clock] = d_log_pace.sum() / values[course.clock]
        d_values[course.onset_sd] = -(d_past @ past + float(d_log_slowness.sum())) / onset_sd
        d_values["speed_sd"], d_values["never_share"] = (
            d_speed_sd,
            d_weights[:, 0].sum() / (never * (1 - never)),
        )
        d_values |= self._measurement_slopes(
            values, scales, d_scales, Errors(*d_errors), float(d_offsets.sum())
        )
        return Evaluation(total, by_person, d_values, -d_past / onset_sd, d_log_pace)

    def _measurement_slopes(
        self, values: Values, scales: np.ndarray, d_scales: np.ndarray, d: Errors, d_offset_variance: float
    ) -> Values:
        span, growth, d_log_rises = values["span"], values["noise_growth"], d_scales[:, 1] * scales[:, 1]
        slopes = {
            "level": d_scales[:, 0].sum(),
            "offset_sd": 2 * values["offset_sd"] * d_offset_variance / span**2,
            "noise_sd": (d.floor * (1 - growth / 2) + d.slope * growth) / span,
            "switch_sd": 2 * values["switch_sd"] * d.switch_variance / span**2,
            "noise_growth": (d.slope - d.floor / 2) * values["noise_sd"] / span,
            "outlier_share": d.wide_share,
            "outlier_size": 2 * values["outlier_size"] * d.wide_variance_ratio,
        }
        in_burdens = sum(slopes[name] * values[name] for name in ("offset_sd", "noise_sd", "switch_sd"))
        slopes["span"] = (d_log_rises.sum() - in_burdens) / span
        for number, name in enumerate(self.design.tracers[1:], 1):
            slopes[f"tracer_shift:{name}"] = d_scales[number, 0]
            slopes[f"tracer_gain:{name}"] = d_log_rises[number] / values[f"tracer_gain:{name}"]
        return slopes

    @staticmethod
    def _link(values: Values) -> Diagnoses:
        return Diagnoses(*(values.get(name, 0.5) for name in Diagnoses._fields))

    @cached_property
    def _terms(self) -> tuple[list[str], list[str]]:
        """The effects on onset and on speed of each column of the groups' traits."""
        terms = [covariate.term for covariate in self.design.covariates]
        return ["apoe4_shift", *(f"onset:{term}" for term in terms)], [
            "",
            *(f"speed:{term}" for term in terms),
        ]

    @cached_property
    def _widths(self) -> np.ndarray:
        return self.course.widths / ROW_YEARS

    @cached_property
    def _groups(self) -> "_Groups":
        visits = self.visits
        traits = np.c_[visits.apoe4, visits.traits]
        group = np.arange(len(traits))
        if self.pooled:
            group = np.unique(np.c_[np.round(visits.first_age), traits], axis=0, return_inverse=True)[1]
        size = -(-(group.max() + 1) // N_LANES) * N_LANES
        ages = np.bincount(group, visits.first_age, size) / np.maximum(np.bincount(group, minlength=size), 1)
        shared, follow_up = np.zeros((size, traits.shape[1])), np.zeros(size)
        shared[group] = traits
        np.maximum.at(follow_up, group, visits.years[visits.last])
        return _Groups(group, ages, shared, follow_up)

    @cached_property
    def _stand_ins(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's stand-in, and each stand-in's group, diagnosis and screening tracer (-1 for none)."""
        visits, tracer = self.visits, np.full(self.group.size, -1)
        if self.design.screen:
            tracer = visits.tracer[visits.first]
            beyond = self.design.assay.direction * (
                visits.signal[visits.first] - np.take(self.design.screen, tracer)
            )
            tracer = np.where(beyond >= 0, tracer, -1)
        kinds, of_person = np.unique(np.c_[self.group, visits.diagnosis, tracer], axis=0, return_inverse=True)
        return of_person, kinds.T

    @cached_property
    def _rows(self) -> Rows:
        """People's visits, and then the stand-ins', which count against them."""
        visits, (of_person, (group, diagnosis, tracer)) = self.visits, self._stand_ins
        weights, screens = (
            np.ones(of_person.size) if self.weights is None else self.weights,
            tracer[tracer >= 0],
        )
        return Rows(
            starts=np.r_[visits.starts, visits.starts[-1] + np.cumsum(tracer >= 0)],
            group=np.r_[self.group, group],
            diagnosis=np.r_[visits.diagnosis, diagnosis],
            weight=np.r_[weights, -np.bincount(of_person, weights)],
            years=np.r_[visits.years, np.zeros(screens.size)],
            signal=np.r_[visits.signal, np.array(self.design.screen)[screens]],
            censored=np.r_[self.design.assay.direction * visits.censored, np.ones(screens.size)],
            tracer=np.r_[visits.tracer, screens],
        )

    @cached_property
    def _exact_visits(self) -> np.ndarray:
        """How many uncensored values each person has by each tracer."""
        visits, counts = self.visits, np.zeros((self.group.size, max(len(self.design.tracers), 1)))
        np.add.at(counts, (visits.person, visits.tracer), visits.censored == 0)
        return counts


class _Groups(NamedTuple):
    """People who share a prior. Empty groups fill the last lanes."""

    of_person: np.ndarray
    age: np.ndarray
    traits: np.ndarray
    follow_up: np.ndarray
