"""Draws of each person's own state, given their visits and the population's parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alzmodels.amyloid_calcium.progression.course import MOST_ROWS, ROW_YEARS, Values
from alzmodels.amyloid_calcium.progression.filter_kernel import LEAST_VARIANCE, Belief
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.compiled.lanes import N_LANES

DRAWS_PER_PARAMETER = 10

_SCATTER = 2000


class States(NamedTuple):
    """Shape (draws, people). ``linear_speed`` is the filter's Gaussian form of ``speed`` - 1."""

    node: np.ndarray
    speed: np.ndarray
    linear_speed: np.ndarray
    offset: np.ndarray
    wander: np.ndarray


@dataclass(frozen=True)
class PersonDraws:
    """Everyone's posterior at one value of the population's parameters."""

    likelihood: CohortLikelihood
    values: Values
    rng: np.random.Generator

    @cached_property
    def _beliefs(self) -> tuple[Belief, np.ndarray]:
        return self.likelihood.beliefs(self.values)

    @cached_property
    def _tables(self) -> np.ndarray:
        return self.likelihood.course.tabulate(self.values, MOST_ROWS)[0].transpose(1, 0, 2).copy()

    @cached_property
    def pace(self) -> np.ndarray:
        """Years of the course in one year, for each person's traits at a speed of one."""
        return self.likelihood.pace(self.values, self.likelihood.predictors(self.values)[1])[
            self.likelihood.group
        ]

    @cached_property
    def _elapsed(self) -> np.ndarray:
        """The course's years from first to last visit, at a speed of one."""
        return self.pace * self.likelihood.visits.years[self.likelihood.visits.last]

    @property
    def chance_accumulating(self) -> np.ndarray:
        return 1 - self._beliefs[1][:, 0].astype(float)

    def _read(self, table: int, years: np.ndarray, node: np.ndarray) -> np.ndarray:
        """Return the course's mean (0), wander load (1) or wander time (2), ``years`` after each node."""
        place, flat = np.clip(years / ROW_YEARS, 0, MOST_ROWS - 1.001), self._tables[table].ravel()
        row, nodes = place.astype(int), self._tables.shape[2]
        before = flat[row * nodes + node]
        return before + (place - row) * (flat[(row + 1) * nodes + node] - before)

    def states(self, accumulating: bool = False) -> States:
        """Draw states. With ``accumulating``, draw as if nobody could be one who never accumulates."""
        (beliefs, chances), visits = self._beliefs, self.likelihood.visits
        people, nodes = np.arange(len(chances)), chances.shape[1]
        cumulative = np.cumsum(chances[:, int(accumulating) :], axis=1, dtype=float)
        keys = (cumulative / cumulative[:, -1:] + people[:, None]).ravel()
        found = np.searchsorted(keys, people[:, None] + self.rng.random((people.size, DRAWS_PER_PARAMETER))).T
        node = np.clip(found - people * cumulative.shape[1] + accumulating, 0, nodes - 1)
        x = Belief(*(part[people, node // N_LANES, node % N_LANES].astype(float) for part in beliefs))
        switches = np.bincount(visits.person, (np.diff(visits.tracer, prepend=0) != 0) & (visits.number > 0))
        oo = x.oo + switches * self.likelihood.errors(self.values).switch_variance
        ww = x.ww + self._read(2, self._elapsed, node)
        # A Cholesky factor, in the order speed, offset, wander.
        speed_sd = np.sqrt(np.maximum(x.ss, 1e-10))
        offset_with_speed, wander_with_speed = x.os / speed_sd, x.sw / speed_sd
        offset_sd = np.sqrt(np.maximum(oo - offset_with_speed**2, 1e-10))
        wander_with_offset = (x.ow - offset_with_speed * wander_with_speed) / offset_sd
        wander_sd = np.sqrt(np.maximum(ww - wander_with_speed**2 - wander_with_offset**2, 0))
        z = self.rng.standard_normal((3, *node.shape))
        mean_speed = np.maximum(1 + x.speed, 0.1)
        log_variance = np.log1p((speed_sd / mean_speed) ** 2)
        return States(
            node,
            speed=mean_speed * np.exp(np.sqrt(log_variance) * z[0] - log_variance / 2),
            linear_speed=x.speed + speed_sd * z[0],
            offset=x.offset + offset_with_speed * z[0] + offset_sd * z[1],
            wander=x.wander + wander_with_speed * z[0] + wander_with_offset * z[1] + wander_sd * z[2],
        )

    def first_places(self, states: States) -> np.ndarray:
        """Return each person's time on the course at the first visit, drawn within the node's cell."""
        likelihood, course = self.likelihood, self.likelihood.course
        onset = likelihood.predictors(self.values)[0][likelihood.group]
        centre = self.pace * states.speed * (likelihood.visits.first_age - onset)
        spread = np.median(self.pace) * self.values[course.onset_sd]
        scatter = np.sort(
            self.rng.normal(0, spread, _SCATTER) - self.rng.choice(course.delays(self.values), _SCATTER)
        )
        (low, high), share = course.cells[:, states.node], self.rng.random(centre.shape)
        early = course.early_places(self.values, states.node, centre, spread, self.rng)
        # Narrow cells are all but uniform. Of an unbounded one, only the prior can say more.
        wide = ~np.isfinite(low + high) | (high > low + spread / 2)
        places = np.where(wide, 0, low) + share * (np.where(wide, 0, high) - np.where(wide, 0, low))
        wide &= np.isnan(early)
        least, most = (np.searchsorted(scatter, edge[wide] - centre[wide]) for edge in (low, high))
        rank = np.minimum(least + share[wide] * (most - least), _SCATTER - 1).astype(int)
        places[wide] = np.clip(centre[wide] + scatter[rank], low[wide], high[wide])
        return np.where(np.isnan(early), places, early)

    def _mean_now(self, states: States) -> np.ndarray:
        """The filter's burden at the last visit, without the wander."""
        before, now, after = (
            self._read(0, self._elapsed + step, states.node) for step in (-ROW_YEARS, 0, ROW_YEARS)
        )
        return now + states.linear_speed * self._elapsed * (after - before) / (2 * ROW_YEARS)

    def burden_now(self, states: States) -> np.ndarray:
        """Return the burden at the last visit, without the offset and the error."""
        return self._mean_now(states) + self._read(1, self._elapsed, states.node) * states.wander

    def later_signals(self, states: States, later: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        """Draw measurements at successive (years after the last visit, tracer), each by person."""
        likelihood, rng, node = self.likelihood, self.rng, states.node
        errors, scales, shape = likelihood.errors(self.values), likelihood.scales(self.values), node.shape
        start = self._mean_now(states) - self._read(0, self._elapsed * states.speed, node)
        offset, wander, time = states.offset, states.wander, self._read(2, self._elapsed, node)
        last_tracer, signals = likelihood.visits.tracer[likelihood.visits.last], []
        for years, tracer in later:
            elapsed = self._elapsed + self.pace * years
            mean, before, time = (
                start + self._read(0, elapsed * states.speed, node),
                time,
                self._read(2, elapsed, node),
            )
            wander = wander + np.sqrt(np.maximum(time - before, 0)) * rng.standard_normal(shape)
            if (switched := tracer != last_tracer).any():
                offset = offset + switched * rng.normal(0, errors.switch_variance**0.5, shape)
            variance = (errors.floor + errors.slope * mean) ** 2 + LEAST_VARIANCE
            variance *= np.where(rng.random(shape) < errors.wide_share, errors.wide_variance_ratio, 1)
            burden = (
                mean
                + offset
                + self._read(1, elapsed, node) * wander
                + np.sqrt(variance) * rng.standard_normal(shape)
            )
            signals.append(scales[tracer, 0] + scales[tracer, 1] * burden)
            last_tracer = tracer
        return signals
