"""The rungs of a whole prediction: covariates, then the global level, then what a model finds in regions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.braak.learning.glm import Blocks, Link, fit_glm
from alzmodels.braak.learning.ridge import Line, fit_ridge
from alzmodels.braak.preparation.harmonise import SITE, Coding, Harmoniser
from alzmodels.braak.preparation.sample import Sample, mean_by_person

_KNOTS = (0.25, 0.5, 0.75)
# Guesses at a coefficient, in SDs of the outcome. They matter only where the data say little.
_COVARIATE_GUESS, _LEVEL_GUESS, _CURVE_GUESS, _SCORE_GUESS = 0.15, 0.4, 0.03, 0.05
_SKEWED = 0.5
_RELINEARISATIONS = 3


@dataclass(frozen=True)
class Terms:
    """Covariates and global levels as centred columns, followed by bends in the numeric ones.

    Attributes
    ----------
    levels : (features, levels)
        Turns standardised features into global levels of unit variance.
    chance : (sites, levels)
        The part of each site's offset that is probably its people's own, and is given back to them.
    knots : (numeric covariates + levels, knots)
    """

    coding: Coding
    levels: np.ndarray
    chance: np.ndarray
    knots: np.ndarray
    centre: np.ndarray

    @classmethod
    def learn(cls, sample: Sample, harmoniser: Harmoniser, features: str, standard: np.ndarray) -> "Terms":
        """Learn the terms of the set named ``features``, whose standardised values are ``standard``."""
        coding, covariates = harmoniser.coding, sample.covariates
        levels = sample.level_weights(features, harmoniser.sd)
        sd = (standard @ levels).std(axis=0)
        levels, chance = levels[:, sd > 0] / sd[sd > 0], np.empty((0, np.sum(sd > 0)))
        if len(coding.level_shares.get(SITE, ())) > 1:
            with_site = harmoniser.standardise(sample.features, covariates.assign(**{SITE: None}))
            sites = coding.indicators(covariates, SITE)
            chance = _chance_offsets(with_site[:, sample.sets[features]] @ levels, sites, sample.person)
        terms = cls(coding, levels, chance, np.empty((0, len(_KNOTS))), np.zeros(1))
        _, numeric = terms._straight(standard, covariates)
        if numeric.size:
            terms = replace(terms, knots=np.quantile(numeric, _KNOTS, axis=0).T)
        return replace(terms, centre=terms.matrix(standard, covariates).mean(axis=0))

    def _straight(self, features: np.ndarray, covariates: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariates and levels, and those of them that are numeric."""
        coded, levels = self.coding.matrix(covariates), features @ self.levels
        if len(self.chance):
            levels += self.coding.indicators(covariates, SITE) @ self.chance
        return np.hstack([coded, levels]), np.hstack([coded[:, : len(self.coding.mean_and_sd)], levels])

    def matrix(self, features: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        straight, numeric = self._straight(features, covariates)
        bends = np.abs(numeric[:, :, None] - self.knots).reshape(len(numeric), -1)
        return np.hstack([straight, bends]) - self.centre

    def layout(self) -> tuple[Blocks, np.ndarray, np.ndarray]:
        """Return the columns' blocks, which of them come from the scan, and which are not bends."""
        numeric, levels = len(self.coding.mean_and_sd), self.levels.shape[1]
        blocks = [(1, _COVARIATE_GUESS, False)] * numeric
        blocks += [(len(shares), _COVARIATE_GUESS, False) for shares in self.coding.level_shares.values()]
        blocks += [(1, _LEVEL_GUESS, True)] * levels
        blocks += [(len(_KNOTS), _CURVE_GUESS, False)] * numeric + [
            (len(_KNOTS), _CURVE_GUESS, True)
        ] * levels
        sizes, guesses, from_scan = np.reshape(blocks, (-1, 3)).T
        numbers = np.repeat(np.arange(len(blocks)), sizes.astype(int))
        straight = np.arange(len(numbers)) < len(numbers) - self.knots.size
        return Blocks(numbers, guesses[numbers]), from_scan[numbers] > 0, straight


def _chance_offsets(levels: np.ndarray, sites: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return what a random-effects model would not remove of each site's mean level (sites, levels).

    A site of five people is high or low mostly by who they are, and removing that would remove signal.
    """
    levels, sites = mean_by_person(levels, person), mean_by_person(sites, person)
    sizes = sites.sum(axis=0)[:, None]
    means = sites.T @ levels / sizes
    known = sites.any(axis=1)
    within = np.sum((levels - sites @ means)[known] ** 2, axis=0) / max(known.sum() - len(sizes), 1)
    offsets = means - np.sum(sizes * means, axis=0) / sizes.sum()
    excess = np.sum(sizes * offsets**2, axis=0) - (len(sizes) - 1) * within
    between = np.maximum(excess, 0) / (sizes.sum() - np.sum(sizes**2) / sizes.sum())
    return offsets * within / np.maximum(within + sizes * between, 1e-300)


@dataclass(frozen=True)
class Rung:
    """A whole prediction, from the columns of `Terms` and ``weight`` times a model's own output."""

    link: Link
    intercept: float
    coefficients: np.ndarray
    weight: float = 0.0

    def linear(self, design: np.ndarray, score: np.ndarray | float = 0.0) -> np.ndarray:
        return self.intercept + design @ self.coefficients + self.weight * score

    def predict(self, design: np.ndarray, score: np.ndarray | float = 0.0) -> np.ndarray:
        return self.link.outcome(self.linear(design, score))


class Ladder:
    """Fits the rungs to one set of training rows. A person's scans are averaged, so each counts once."""

    def __init__(
        self,
        terms: Terms,
        features: np.ndarray,
        covariates: pd.DataFrame,
        target: np.ndarray,
        person: np.ndarray,
    ) -> None:
        self._blocks, self._from_scan, self._straight = terms.layout()
        self._person, self._levels, self._links = person, terms.levels, _candidate_links(target)
        self._design, self._features, self._target = (
            mean_by_person(values, person)
            for values in (terms.matrix(features, covariates), features, target)
        )
        self._base = np.column_stack([np.ones(len(self._design)), self._design[:, self._straight]])
        self.global_level = self._fit_columns(np.ones(len(self._from_scan), bool))

    def covariates_alone(self) -> Rung:
        return self._fit_columns(~self._from_scan)

    def add_regions(self) -> tuple[Line, Rung]:
        """Fit ridge regression to what the regions hold beyond the covariates and the global level."""
        rung, link = self.global_level, self.global_level.link
        score = np.zeros(len(self._target))
        leaning = np.sign(self._levels @ rung.coefficients[self._from_scan & self._straight])
        two_valued = np.isin(self._target, (link.lowest, link.highest)).all()
        # Regions move a score too little to change its weights, but may settle a yes or no.
        for _ in range(_RELINEARISATIONS if two_valued else 1):
            weights, residuals = link.linearise(rung.linear(self._design, score), self._target)
            root = np.sqrt(weights / weights.mean())[:, None]
            both = np.column_stack([self._features, residuals + score]) * root
            shared, _, rank, _ = np.linalg.lstsq(self._base * root, both)
            own = both - (self._base * root) @ shared
            sd = own[:, :-1].std(axis=0)
            sd[sd < 1e-6] = np.inf  # a feature that is its set's global level
            line = fit_ridge(
                own[:, :-1] / sd,
                own[:, -1],
                max(len(own) - int(rank), 1),
                leaning,
                two_valued / weights.mean(),
            )
            line = replace(line, slopes=line.slopes / sd)
            score, overlap = line.predict(self._features), shared[:, :-1] @ line.slopes
            fitted = fit_glm(self._design, self._blocks, self._target, link, score - self._base @ overlap)
            rung = self._less(overlap, Rung(link, *fitted, weight=1.0))
        return line, rung

    def add_model(self, final: np.ndarray, inner: np.ndarray, held_out: np.ndarray) -> Rung:
        """Add as much of a model's output as the inner folds bear out, which may be none.

        This also puts a model that fits the median, as SVR and the network do, on the mean's scale.

        Parameters
        ----------
        final : (rows,)
            The output of the model that will be used.
        inner : (folds, rows)
            That of a model trained without each fold of ``held_out`` (folds, rows).
        """
        outputs = mean_by_person(np.column_stack([final, inner.T]), self._person)
        shared = np.linalg.lstsq(self._base, outputs)[0]
        own = (outputs - self._base @ shared)[:, 1:]
        unseen = np.sum(own * mean_by_person(held_out.T.astype(float), self._person), axis=1)
        if (sd := unseen.std()) <= 1e-9 * np.abs(outputs).max():
            return self.global_level
        link, blocks = self.global_level.link, self._blocks.with_column(_SCORE_GUESS)
        intercept, slopes = fit_glm(np.column_stack([self._design, unseen / sd]), blocks, self._target, link)
        if (weight := float(slopes[-1] / sd)) <= 0:
            return self.global_level
        return self._less(weight * shared[:, 0], Rung(link, intercept, slopes[:-1], weight))

    def _less(self, overlap: np.ndarray, rung: Rung) -> Rung:
        """Take from a rung the part of a model's output that its own terms already hold."""
        coefficients = rung.coefficients.copy()
        coefficients[self._straight] -= overlap[1:]
        return replace(rung, intercept=rung.intercept - float(overlap[0]), coefficients=coefficients)

    def _fit_columns(self, columns: np.ndarray) -> Rung:
        rungs = []
        for link in self._links:
            coefficients = np.zeros(len(columns))
            intercept, coefficients[columns] = fit_glm(
                self._design[:, columns], self._blocks[columns], self._target, link
            )
            rungs.append(Rung(link, intercept, coefficients))
        return min(rungs, key=lambda rung: float(np.sum((rung.predict(self._design) - self._target) ** 2)))


def _candidate_links(target: np.ndarray) -> list[Link]:
    """A yes or no is logistic. A skewed score may flatten towards its ceiling or floor, so it tries both."""
    line, curve = (Link(float(target.min()), float(target.max()), logistic) for logistic in (False, True))
    if np.isin(target, (line.lowest, line.highest)).all():
        return [curve]
    standard = (target - target.mean()) / target.std()
    return [line, curve] if abs(np.mean(standard**3)) > _SKEWED else [line]
