"""The whole fit of one study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from alzmodels.dcm.data import ModeData
from alzmodels.dcm.fit import Fit
from alzmodels.dcm.joint.circuit import BRIEF, THOROUGH, find_circuit, first_level_prior, loadings, pool
from alzmodels.dcm.joint.modes import rows_by_person, weighted_mean
from alzmodels.dcm.joint.people import fit_person
from alzmodels.dcm.options import DcmOptions
from alzmodels.parallel import Mapper, task_seed

PRIOR_SHIFT = 0.45
"""The SD, in prior SDs, of the shift in a resampled study's prior mean. Resampling people alone leaves
every unidentified parameter at its prior mean, and the circuits then agree far too well."""
N_CIRCUITS = 9
"""The study's own circuit, and those of resampled studies, which stand for the doubt about it."""


@dataclass(frozen=True)
class Circuits:
    """What a study's fit holds beyond its recordings' own fits. Parameters are in `Likelihood`'s order.

    Attributes
    ----------
    rows, people : [recording]
        Each recording's position among all that were given, and whose it is.
    study : [circuit, parameter]
        The first explains the pooled response. The others explain it with the people weighted, and the
        prior's mean shifted, at random.
    personal : [person, circuit, parameter]
        With people in sorted order.
    """

    rows: np.ndarray
    people: tuple[str, ...]
    study: np.ndarray
    personal: np.ndarray


def fit_study(
    recordings: Sequence[ModeData],
    people: Sequence[str],
    options: DcmOptions,
    seed: int = 0,
    mapper: Mapper = map,
) -> tuple[Circuits, list[Fit]]:
    """Fit recordings that `share_modes` has prepared. Nothing here knows of a covariate."""
    options, groups = options.for_fit(), rows_by_person(people)
    sessions = [[recordings[row] for row in rows] for rows in groups]
    means = [weighted_mean(own) for own in sessions]
    weights, names = loadings(means), first_level_prior(means[0], options).names
    jobs = [(0, pool(means, weights), np.zeros(len(names)))]
    for pair in range(N_CIRCUITS // 2):
        # Opposite shifts keep the circuits' mean in place. Sorted names hide the order of the sources.
        rng = np.random.default_rng(task_seed(seed, "resampled study", pair))
        shift = PRIOR_SHIFT * rng.normal(size=len(names))[np.argsort(np.argsort(names))]
        for sign in (1, -1):
            jobs.append((len(jobs), pool(means, weights * rng.exponential(size=len(means))), sign * shift))
    study = np.array(list(mapper(partial(_find_circuit, options=options, seed=seed), jobs)))
    fitted = list(mapper(partial(fit_person, circuits=study, options=options), sessions))
    fits = {
        row: fit
        for rows, one in zip(groups, fitted, strict=True)
        for row, fit in zip(rows, one.sessions, strict=True)
    }
    circuits = Circuits(
        np.arange(len(people)), tuple(people), study, np.array([one.parameters for one in fitted])
    )
    return circuits, [fits[row] for row in range(len(people))]


def _find_circuit(job: tuple[int, ModeData, np.ndarray], options: DcmOptions, seed: int) -> np.ndarray:
    number, pooled, shift = job
    rng = np.random.default_rng(task_seed(seed, "circuit", number))
    return find_circuit(pooled, options, BRIEF if number else THOROUGH, rng, shift).parameters
