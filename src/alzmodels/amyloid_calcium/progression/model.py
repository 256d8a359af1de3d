"""The cohort model: everyone follows the SDE after V2 steps up, at an age of their own.

    signal     = level +/- span x burden(A_i(clock x age)) + offset_i + noise
    midpoint_i ~ Normal(midpoint_age + apoe4_shift x alleles, midpoint_sd)

``midpoint_i`` dates the step: it is when the noise-free curve would reach 3.5 nM.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.progression.likelihood_kernel import Visits, log_likelihood, new_memory
from alzmodels.amyloid_calcium.sde.course import NOMINAL_EDGES, Course, blend

LAGS_PER_YEAR = 12
_LEAST_CHANCE = 1e-12


def make_visits(
    person: np.ndarray, age: np.ndarray, apoe4: np.ndarray, signal: np.ndarray, censored: np.ndarray
) -> Visits:
    """Lay out rows that are sorted by person number and age. Lags are rounded to months."""
    starts = np.r_[0, np.cumsum(np.bincount(person))]
    first_age, alleles = age[starts[:-1]], apoe4[starts[:-1]]
    lags, lag = np.unique(
        np.round((age - first_age[person]) * LAGS_PER_YEAR) / LAGS_PER_YEAR, return_inverse=True
    )
    # Onsets spread over decades, so people of the same age in whole years can share a prior.
    group = np.unique(np.c_[np.round(first_age), alleles], axis=0, return_inverse=True)[1]
    return Visits(starts, first_age, alleles, group, lags, lag, signal.astype(float), censored.astype(float))


def pack_visits(cohort: Cohort) -> Visits:
    """Lay a cohort out for the likelihood. People with no APOE genotype take the mean count of the others."""
    visits = cohort.visits
    alleles = visits["apoe4"].fillna(cohort.first_visits["apoe4"].mean()).fillna(0).to_numpy(float)
    return make_visits(
        cohort.person_number,
        visits["age"].to_numpy(float),
        alleles,
        cohort.signal,
        visits["censored"].to_numpy(),
    )


def person_of_visit(visits: Visits) -> np.ndarray:
    return np.repeat(np.arange(visits.first_age.size), np.diff(visits.starts))


def pick_people(visits: Visits, people: np.ndarray) -> Visits:
    """Return the visits of some people, who may be picked more than once."""
    counts = np.diff(visits.starts)[people]
    person = np.repeat(np.arange(people.size), counts)
    rows = np.arange(person.size) + (visits.starts[people] - np.cumsum(counts) + counts)[person]
    age = visits.first_age[people][person] + visits.lags[visits.lag[rows]]
    return make_visits(person, age, visits.apoe4[people][person], visits.signal[rows], visits.censored[rows])


@dataclass(frozen=True)
class CohortLikelihood:
    """The likelihood of the nine population parameters, in the order of `cohort_priors`, to a ``power``."""

    course: Course
    visits: Visits
    power: float = 1.0

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        by_person, gradient = self.evaluate(theta)
        return self.power * by_person.sum(), self.power * gradient

    def evaluate(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each person's log-likelihood, and the gradient of their sum."""
        clock, _, _, midpoint_sd, _, span, offset_sd, noise_sd, s1 = theta
        tables = self.course.tables(s1, clock * self.visits.lags)
        chances, chances_slope = np.tensordot(blend(s1), self.course.chances, 1)
        centre, z, mass = self._nominal_cells(theta)
        by_person, d_tables, d_prior, d_offset, d_noise = log_likelihood(
            self._in_assay_units(tables[0], theta),
            mass @ chances + _LEAST_CHANCE,
            offset_sd**2,
            noise_sd**2,
            self.visits,
            self.memory,
        )
        d_level, d_span = d_tables[0].sum(), np.vdot(d_tables[:2], tables[0, :2])
        d_tables[:2] *= span
        d_z = -np.diff(d_prior @ chances.T) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        shift, stretch = d_z.sum(axis=1), np.vdot(d_z, z)
        gradient = [
            np.vdot(d_tables, tables[1] * self.visits.lags[:, None]) - (stretch + shift @ centre) / clock,
            shift.sum() / midpoint_sd,
            shift @ self._groups[1] / midpoint_sd,
            -stretch / midpoint_sd,
            d_level,
            d_span,
            2 * offset_sd * d_offset,
            2 * noise_sd * d_noise,
            np.vdot(d_tables, tables[2]) + np.vdot(d_prior, mass @ chances_slope),
        ]
        return by_person, np.array(gradient)

    def kernel_inputs(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Return the tables, the nodes' prior and the two variances, as the kernels take them."""
        prior = self._nominal_cells(theta)[2] @ np.tensordot(blend(theta[8])[0], self.course.chances, 1)
        return self.tables(theta, self.visits.lags), prior + _LEAST_CHANCE, theta[6] ** 2, theta[7] ** 2

    def tables(self, theta: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """Return each node's mean signal, load and time, ``lags`` years after the first visit."""
        return self._in_assay_units(self.course.tables(theta[8], theta[0] * lags)[0], theta)

    @staticmethod
    def _in_assay_units(tables: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return np.array([theta[4] + theta[5] * tables[0], theta[5] * tables[1], tables[2]])

    def _nominal_cells(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each group's standardised age, the inner cell edges as z-scores, and the cells' chances."""
        clock, midpoint_age, apoe4_shift, midpoint_sd = theta[:4]
        centre = (self._groups[0] - midpoint_age - apoe4_shift * self._groups[1]) / midpoint_sd
        z = NOMINAL_EDGES / (clock * midpoint_sd) - centre[:, None]
        return centre, z[:, 1:-1], np.diff(ndtr(z))

    @cached_property
    def _groups(self) -> np.ndarray:
        """The mean age and allele count of each group."""
        group = self.visits.group
        totals = [np.bincount(group, trait) for trait in (self.visits.first_age, self.visits.apoe4)]
        return np.array(totals) / np.bincount(group)

    @cached_property
    def memory(self) -> tuple[np.ndarray, ...]:
        return new_memory(self.visits)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the working memory behind: it is large, and a copy would not be aligned."""
        return type(self), (self.course, self.visits, self.power)
