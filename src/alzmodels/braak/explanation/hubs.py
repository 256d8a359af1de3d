"""Regions and stages that matter beyond the covariates and the global level.

Each step asks whether any one region explains what is left of the outcome. The statistic
is the Bayes factor of a single effect (Wang, Sarkar, Carbonetto and Stephens, JRSS B 2020), and a wild
bootstrap gives its p-value, so the rate of false hubs does not rest on the prior.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from alzmodels.braak.learning.ridge import EFFECT_SD, direction_odds
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.confounding import flexible_design
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.braak.preparation.sample import Sample, mean_by_person
from alzmodels.parallel import task_seed

FIRST_ALPHA, STAGE_ALPHA = 0.03, 0.015
"""The chances of naming any region, and any stage, where none is special."""
FURTHER_ALPHA = 0.05
COVERAGE = 0.95
LARGEST_SET = 8
LEAST_PROBABILITY = 0.5
NEIGHBOUR_CORRELATION = 0.25
PATTERN_SHARE = 0.06
"""The prior SD of the slope on the pattern in which regions rise, as a share of the global level's slope."""
POWER = 0.8
FLIPS = 1999

_MOST_HUBS = 10
_LARGEST_SCORE = 4
_MIN_FREEDOM = 8
_FLIPS_AT_ONCE = 250


@dataclass(frozen=True)
class Hubs:
    """What matters beyond the global level. An ``effect`` is in the outcome's units, per SD of a region.

    Attributes
    ----------
    regions
        One row per ``feature``: the ``probability`` that it matters, its ``z`` and ``effect`` (with
        ``effect_lower`` and ``effect_upper``) given the other hubs, and the number of the named ``set``
        that holds it, with that set's ``p_value``. The number is 0 outside every set.
    stages
        One row per ``set`` of features: its mean's ``effect``, a ``p_value`` corrected for the number of
        sets, and whether it ``matters``.
    p_value
        For there being any hub.
    detectable_effect, detectable_share
        What a typical region needed, to be found in 80% of such studies: as an effect, and as a share of
        the variance that the covariates and the global level leave. NaN where nothing can be tested.
    """

    regions: pd.DataFrame
    stages: pd.DataFrame
    p_value: float
    detectable_effect: float
    detectable_share: float

    @property
    def named(self) -> pd.DataFrame:
        """The rows of ``regions`` that are in a named set, set by set and likeliest first."""
        rows = self.regions[self.regions["set"] > 0]
        return rows.sort_values(["set", "probability"], ascending=[True, False])


class _Contest:
    """Candidates for one more effect, with what is already known regressed out of them and the outcome."""

    def __init__(
        self, known: np.ndarray, candidates: np.ndarray, scores: np.ndarray, leaning: np.ndarray | float = 0.0
    ) -> None:
        self.basis, self.leaning = linalg.orth(known), leaning
        self.freedom = len(known) - self.basis.shape[1] - 1
        self.residuals, own = self.left_of(scores), self.left_of(candidates)
        self.lengths = np.linalg.norm(own, axis=0)
        self.usable = self.lengths > 1e-6 * np.sqrt(len(own))
        self.lengths[~self.usable] = np.inf
        self.directions = own / self.lengths
        self.testable = bool(
            self.usable.any() and self.freedom >= _MIN_FREEDOM and self.residuals.std() > 1e-9
        )
        self.z = self._z(self.residuals @ self.directions, self.residuals @ self.residuals)

    def left_of(self, values: np.ndarray) -> np.ndarray:
        return values - self.basis @ (self.basis.T @ values)

    def _z(self, products: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Return the signed root of each candidate's likelihood ratio."""
        explained = (products**2 / np.maximum(squares, 1e-300)).clip(max=1 - 1e-12)
        return np.sign(products) * np.sqrt(-max(self.freedom, 0) * np.log1p(-explained))

    def null_z(self, person_signs: np.ndarray) -> np.ndarray:
        """Return z (flips, candidates) with residuals' signs flipped, which keeps each person's variance."""
        leverage = np.sum(self.basis**2, axis=1)
        residuals = self.residuals / np.sqrt(np.maximum(1 - leverage, 1e-9))
        found = []
        for start in range(0, len(person_signs), _FLIPS_AT_ONCE):
            flipped = person_signs[start : start + _FLIPS_AT_ONCE] * residuals
            squares = residuals @ residuals - np.sum((flipped @ self.basis) ** 2, axis=1, keepdims=True)
            found.append(self._z(flipped @ self.directions, squares))
        return np.vstack(found)

    def log_factors(self, z: np.ndarray) -> np.ndarray:
        """Return the log Bayes factor of each candidate, under a normal prior that leans one way."""
        information = max(self.freedom * EFFECT_SD**2, 4.0)  # a small study can find only a large effect
        shrunk = z * np.sqrt(information / (1 + information))
        agrees = direction_odds(shrunk, self.leaning)
        return np.where(self.usable, (shrunk**2 - np.log1p(information)) / 2 + np.log(agrees), -np.inf)

    def evidence(self, z: np.ndarray) -> np.ndarray:
        """Return the log Bayes factor for one effect against none."""
        return special.logsumexp(self.log_factors(z), axis=-1) - np.log(self.usable.sum())

    def probabilities(self) -> np.ndarray:
        """Return each candidate's chance of being the effect, at even prior odds on there being one."""
        if not self.testable:
            return np.zeros(len(self.z))
        return special.softmax(self.log_factors(self.z)) * special.expit(self.evidence(self.z))

    def effects(self, target: np.ndarray) -> pd.DataFrame:
        """Return each candidate's least-squares slope, with an interval that allows unequal variances."""
        residuals = self.left_of(target)
        along = residuals @ self.directions
        leverage = np.sum(self.basis**2, axis=1, keepdims=True) + self.directions**2
        misses = (residuals[:, None] - along * self.directions) ** 2 / np.maximum(1 - leverage, 1e-9)
        margin = np.sqrt(np.sum(self.directions**2 * misses, axis=0)) * stats.t.ppf(
            0.975, max(self.freedom, 1)
        )
        bounds = {"effect": along, "effect_lower": along - margin, "effect_upper": along + margin}
        lengths = np.where(self.usable, self.lengths, np.nan)
        return pd.DataFrame({name: values / lengths for name, values in bounds.items()}).assign(z=self.z)


@dataclass(frozen=True)
class _People:
    """One row for each person, scans averaged. ``known`` holds the covariates and global levels."""

    known: np.ndarray
    features: np.ndarray
    stages: np.ndarray
    target: np.ndarray
    scores: np.ndarray
    leaning: np.ndarray

    def contest(self, hubs: list[int]) -> _Contest:
        return _Contest(
            np.hstack([self.known, self.features[:, hubs]]), self.features, self.scores, self.leaning
        )


def find_hubs(sample: Sample, options: LearningOptions) -> Hubs:
    """Name the regions, as small sets, and the stages that tell more than the global level does."""
    harmoniser = fit_harmoniser(sample.features, sample.covariates, options.harmonisation)
    people = _prepare(sample, harmoniser.standardise(sample.features, sample.covariates), harmoniser.sd)
    rng = np.random.default_rng(task_seed(options.seed, "hubs"))
    signs = 2 * rng.integers(2, size=(FLIPS, len(people.target)), dtype=np.int8) - 1
    leaders: list[int] = []
    p_values: list[float] = []
    detectable = np.nan, np.nan
    while len(leaders) < _MOST_HUBS and (contest := people.contest(leaders)).testable:
        null = contest.null_z(signs)
        p_value = float(_p_value(contest.evidence(contest.z), contest.evidence(null)))
        p_values.append(max([p_value, *p_values]))
        if not leaders:
            detectable = _detectable(contest, null, people.target)
        if p_value > (FURTHER_ALPHA if leaders else FIRST_ALPHA):
            break
        leaders.append(int(contest.log_factors(contest.z).argmax()))
    regions = _name_sets(people, leaders, p_values)
    regions.insert(0, "feature", sample.names)
    stages = _test_stages(_stage_names(sample), people, signs)
    return Hubs(regions, stages, p_values[0] if p_values else np.nan, *detectable)


def _prepare(sample: Sample, standard: np.ndarray, sd: np.ndarray) -> _People:
    weights = sample.level_weights(ALL, sd)
    features, target = (mean_by_person(values, sample.person) for values in (standard, sample.target))
    covariates, levels = (
        mean_by_person(flexible_design(sample.confounders), sample.person),
        features @ weights,
    )
    scores = _scores(target)
    slopes = np.linalg.lstsq(np.hstack([levels, covariates]), scores)[0][: levels.shape[1]]
    known = np.hstack([covariates, flexible_design(pd.DataFrame(levels).add_prefix("level "))])
    stages = _stage_means(sample, features, sd)
    # An error in the reference region moves every region alike, and disease moves some more than others.
    # So that pattern tells the true level from the measured one, and must not pass for a hub.
    units = np.ones(len(sd)) if sample.weights is None else np.nan_to_num(sd, posinf=0)
    patterns = features @ (weights * units[:, None] * (features.T @ levels))
    patterns /= np.maximum(patterns.std(axis=0), 1e-300)
    pattern, rivals = (
        _Contest(known, columns, scores) for columns in (patterns, np.hstack([features, stages]))
    )
    prior_sd = PATTERN_SHARE * np.abs(slopes) * levels.std(axis=0) / max(pattern.residuals.std(), 1e-9)
    prior_sd[np.abs(pattern.z) > np.abs(rivals.z).max()] = 1  # it explains more than any one region or stage
    own = pattern.directions * np.sqrt(len(scores)) * prior_sd
    # One further row for each level, all zero but for its pattern, is the normal prior on that slope.
    count = levels.shape[1]
    known = np.block([[known, own], [np.zeros((count, known.shape[1])), np.eye(count)]])
    features, stages, target, scores = (
        np.concatenate([values, np.zeros((count, *values.shape[1:]))])
        for values in (features, stages, target, scores)
    )
    return _People(known, features, stages, target, scores, np.sign(weights @ slopes))


def _scores(target: np.ndarray) -> np.ndarray:
    """Average normal scores, which tame a skewed outcome, and z scores, which keep its telling tail."""
    normal = stats.norm.ppf((stats.rankdata(target) - 0.5) / len(target))
    standard = (target - target.mean()) / (target.std() or 1)
    return (normal + standard.clip(-_LARGEST_SCORE, _LARGEST_SCORE)) / 2


def _p_value(seen: np.ndarray, null: np.ndarray) -> np.ndarray:
    return (1 + np.sum(null >= np.expand_dims(seen, -1), axis=-1)) / (1 + len(null))


def _detectable(contest: _Contest, null: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    needed = np.quantile(np.abs(null).max(axis=1), 1 - FIRST_ALPHA) + stats.norm.ppf(POWER)
    share = -np.expm1(-(needed**2) / contest.freedom)
    length = np.median(contest.lengths[contest.usable])
    return float(np.sqrt(share / (1 - share)) * np.linalg.norm(contest.left_of(target)) / length), float(
        share
    )


def _name_sets(people: _People, leaders: list[int], p_values: list[float]) -> pd.DataFrame:
    """Judge each hub again given the others, and name with it the neighbours that could stand in for it."""
    rest = people.contest(leaders)
    regions = rest.effects(people.target).assign(set=0, p_value=np.nan)
    absent = 1 - rest.probabilities()
    for place, p_value in enumerate(p_values[: len(leaders)]):
        contest = people.contest(leaders[:place] + leaders[place + 1 :])
        chances = contest.probabilities()
        absent *= 1 - chances
        if not contest.testable:
            continue
        leaders[place] = int(chances.argmax())
        alike = np.abs(contest.directions[:, leaders[place]] @ contest.directions) >= NEIGHBOUR_CORRELATION
        order = np.flatnonzero(alike)[np.argsort(-chances[alike])]
        members = order[: np.searchsorted(np.cumsum(chances[order]), COVERAGE * chances[order].sum()) + 1]
        members = members[regions["set"].to_numpy()[members] == 0]
        # Later hubs may explain what this one seemed to, or unrelated regions may do as well.
        if chances[members].sum() > LEAST_PROBABILITY and len(members) <= LARGEST_SET:
            found = contest.effects(people.target).assign(set=regions["set"].max() + 1, p_value=p_value)
            regions.loc[members] = found.loc[members]
    return regions.assign(probability=1 - absent)


def _stage_names(sample: Sample) -> list[str]:
    return [name for name in sample.sets if name != ALL]


def _stage_means(sample: Sample, features: np.ndarray, sd: np.ndarray) -> np.ndarray:
    means = np.zeros((len(features), len(_stage_names(sample))))
    for number, name in enumerate(_stage_names(sample)):
        mean = features[:, sample.sets[name]] @ sample.level_weights(name, sd).sum(axis=1)
        means[:, number] = mean / (mean.std() or 1)
    return means


def _test_stages(names: list[str], people: _People, signs: np.ndarray) -> pd.DataFrame:
    contest = _Contest(people.known, people.stages, people.scores)
    if not contest.testable:
        return pd.DataFrame(
            columns=["set", "effect", "effect_lower", "effect_upper", "z", "p_value", "matters"]
        )
    p_values = _p_value(np.abs(contest.z), np.abs(contest.null_z(signs)).max(axis=1))
    stages = contest.effects(people.target).assign(p_value=p_values, matters=p_values <= STAGE_ALPHA)
    stages.insert(0, "set", names)
    return stages[contest.usable].reset_index(drop=True)
