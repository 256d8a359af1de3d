"""Which of several networks the recordings favour, on the same modes and blind to the covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax

from alzmodels.dcm.data import MAX_MODES, ModeData, SensorData
from alzmodels.dcm.joint.circuit import THOROUGH, find_circuit, loadings, pool
from alzmodels.dcm.joint.modes import rows_by_person, share_modes, weighted_mean
from alzmodels.dcm.options import DcmOptions
from alzmodels.parallel import Mapper, task_seed

# With few modes, any six sources can make every pattern, and where they lie would count for nothing.
_COMPARED_MODES = 2 * MAX_MODES


def joint_positions(contenders: Mapping[str, DcmOptions]) -> list[tuple[float, float, float]]:
    """Return every position that any of the networks has, once. One lead field then serves them all."""
    return list(dict.fromkeys(place for one in contenders.values() for place in one.graph.sources.values()))


def sources_among(options: DcmOptions, positions: Sequence[tuple[float, float, float]]) -> list[int]:
    return [positions.index(place) for place in options.graph.sources.values()]


def compare_networks(
    studies: Sequence[tuple[Sequence[SensorData], Sequence[str]]],
    contenders: Mapping[str, DcmOptions],
    positions: Sequence[tuple[float, float, float]],
    seed: int = 0,
    mapper: Mapper = map,
) -> pd.DataFrame:
    """Fit each network to each study's pooled response, and add up the free energies.

    Parameters
    ----------
    studies
        Each one's recordings, with the lead field of ``positions``, and whose they are.

    Returns
    -------
    ``network, sources, log_evidence`` (nats below the best), ``probability, variance_explained``.
    """
    jobs = []
    for recordings, people in studies:
        shared = share_modes(recordings, people, next(iter(contenders.values())), _COMPARED_MODES)
        means = [weighted_mean([shared[row] for row in rows]) for rows in rows_by_person(people)]
        pooled = pool(means, loadings(means))
        for options in contenders.values():
            own = sources_among(options, positions)
            jobs.append(
                (
                    replace(pooled, gain=pooled.gain[:, own], gain_gradient=pooled.gain_gradient[:, own]),
                    options,
                )
            )
    scores = np.reshape(list(mapper(partial(_score, seed=seed), jobs)), (len(studies), len(contenders), 2))
    evidence, explained = scores.sum(axis=0).T
    return pd.DataFrame(
        {
            "network": list(contenders),
            "sources": [len(one.graph.sources) for one in contenders.values()],
            "log_evidence": evidence - evidence.max(),
            "probability": softmax(evidence),
            "variance_explained": explained / len(studies),
        }
    )


def _score(job: tuple[ModeData, DcmOptions], seed: int) -> tuple[float, float]:
    pooled, options = job
    peak = find_circuit(pooled, options, THOROUGH, np.random.default_rng(task_seed(seed, "network")))
    residuals = pooled.values - peak.objective.likelihood.predict(peak.parameters)[0]
    return peak.free_energy, max(1 - residuals.var(axis=1).sum() / pooled.values.var(axis=1).sum(), 0.0)
