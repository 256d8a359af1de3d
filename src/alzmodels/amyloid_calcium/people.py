"""What a fit says about single people, whether they were in it or are new."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.progression.dating import PathLibrary, datable_burden, years_at
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.progression.person_draws import DRAWS_PER_PARAMETER, PersonDraws, States
from alzmodels.amyloid_calcium.progression.timeline import is_datable
from alzmodels.parallel import Mapper, task_seed

FORECAST_YEARS = (2, 5)
PARAMETER_DRAWS = 60
LIMITS = ("", "_lower", "_upper")

_CHUNK_PEOPLE = 900
_FINER = 1


@dataclass(frozen=True)
class Placement:
    """Participant-level results.

    Attributes
    ----------
    people
        See `describe_people`.
    visits
        Each fitted visit's ``value``, and ``years_positive`` with its limits, which is negative beforehand.
    draws
        Each person's age at positivity, infinite for never. Within a column all share one draw of the
        population's parameters, so that the columns can serve as multiple imputations.
    """

    people: pd.DataFrame
    visits: pd.DataFrame
    draws: pd.DataFrame


def _last_places(draws: PersonDraws, states: States) -> tuple[np.ndarray, np.ndarray]:
    """Return the course's time at the last visit, and how fast it passes."""
    pace, visits = draws.pace * states.speed, draws.likelihood.visits
    return draws.first_places(states) + pace * visits.years[visits.last], pace


def _draw(
    fit: CohortFit,
    likelihood: CohortLikelihood,
    threshold: float | None,
    gap: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return draws by name: ages and forecasts given a threshold, and what feedback implies."""
    visits, found, library = likelihood.visits, defaultdict(list), None
    last_age, tracer = visits.first_age + visits.years[visits.last], visits.tracer[visits.last]
    if fit.model.shape == "feedback":
        library = PathLibrary(
            fit.model.influx, likelihood.design.assay.link, float(np.median(fit.posterior["s1"]))
        )
    for values in map(
        likelihood.named, fit.posterior.thinned(PARAMETER_DRAWS // (2 if threshold is None else 1))
    ):
        draws = PersonDraws(likelihood, values, rng)
        anyone, accumulating = draws.states(), draws.states(accumulating=True)
        place, pace = _last_places(draws, accumulating)
        if library:
            burden = draws.burden_now(anyone)
            found["midpoint_age"].append(np.maximum(last_age - place / pace, 0))
            found["burden"].append(burden)
            found["implied_calcium_fold"].append(library.calcium_fold(_last_places(draws, anyone)[0], burden))
        if threshold is None:
            continue
        level = datable_burden(likelihood, values, threshold)[0]
        crossing = (
            library.crossing(place, draws.burden_now(accumulating), level)
            if library
            else years_at(likelihood, values, level)
        )
        found["positivity_age"].append(np.maximum(last_age + (crossing - place) / pace, 0))
        found["chance_accumulating"].append(np.broadcast_to(draws.chance_accumulating, place.shape))
        found["speed"].append(pace / likelihood.pace(values, np.zeros(1)))
        later = draws.later_signals(anyone, [(gap + years, tracer) for years in FORECAST_YEARS])
        for years, signal in zip(FORECAST_YEARS, later, strict=True):
            found[f"forecast_{years}y"].append(signal)
    return {name: np.concatenate(parts) for name, parts in found.items()}


def _summarise(
    fit: CohortFit, threshold: float, task: tuple[CohortLikelihood, np.ndarray, int]
) -> dict[str, np.ndarray]:
    likelihood, gap, rng = task[0], task[1], np.random.default_rng(task[2])
    visits, found = likelihood.visits, _draw(fit, likelihood, threshold, gap, rng)
    if sde := fit.feedback:
        found |= _draw(
            sde, sde.model.likelihood(likelihood.design, visits, sde.posterior.names), None, gap, rng
        )
    accumulating, ages = found.pop("chance_accumulating"), found["positivity_age"]
    positive = accumulating * (ages <= visits.first_age + visits.years[visits.last])
    chances = {"chance_positive": positive, "chance_accumulating": accumulating}
    imputed = np.where(rng.random(ages.shape) < accumulating, ages, np.inf)[::DRAWS_PER_PARAMETER]
    summaries = {name: chance.mean(axis=0, keepdims=True) for name, chance in chances.items()}
    return summaries | {name: interval(draws) for name, draws in found.items()} | {"draws": imputed}


def _forecast_treated(
    people: pd.DataFrame, cohort: Cohort, fit: CohortFit, likelihood: CohortLikelihood
) -> None:
    """The model knows no treatment, so carry the last value on, between full clearance and no effect."""
    assay, values = likelihood.design.assay, likelihood.named(np.median(fit.posterior.pooled, axis=0))
    last = cohort.treated.groupby("person")["value"].last().reindex(people.index).dropna()
    cleared = values["level"] - 2 * assay.direction * np.hypot(values["offset_sd"], values["noise_sd"])
    for name, lower, upper in ([f"forecast_{years}y{limit}" for limit in LIMITS] for years in FORECAST_YEARS):
        ends = people.loc[last.index, [lower, upper]].assign(last=last, cleared=assay.from_signal(cleared))
        people.loc[last.index, [name, lower, upper]] = np.c_[last, ends.min(axis=1), ends.max(axis=1)]


def place_people(
    cohort: Cohort, fit: CohortFit, threshold: float | None = None, *, seed: int = 0, mapper: Mapper = map
) -> Placement:
    """Return `describe_people`'s table, the years positive at each visit, and draws for later analyses.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import SamplerOptions, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> placed = place_people(cohort, fit_cohort(cohort, SamplerOptions(draws=50, rounds=1)))
    >>> list(placed.visits.columns[-3:]), placed.draws.shape
    (['years_positive', 'years_positive_lower', 'years_positive_upper'], (100, 61))
    """
    likelihood = fit.likelihood(cohort, _FINER)
    visits, assay = likelihood.visits, likelihood.design.assay
    threshold = assay.threshold if threshold is None else threshold
    people = cohort.visits.groupby("person", sort=False).agg(
        visits=("age", "size"),
        first_age=("age", "first"),
        last_age=("age", "last"),
        last_value=("value", "last"),
    )
    treated = cohort.treated.reindex(columns=["person", "age"]).groupby("person")["age"]
    people["visits_after_treatment"] = treated.size().reindex(people.index, fill_value=0)
    gap = (treated.max().reindex(people.index) - people["last_age"]).fillna(0).to_numpy(float)
    tasks = [
        (
            replace(likelihood, visits=visits.where(np.isin(visits.person, chunk))),
            gap[chunk],
            task_seed(seed, "people", n),
        )
        for n, chunk in enumerate(np.array_split(np.arange(len(people)), -(-len(people) // _CHUNK_PEOPLE)))
    ]
    chunks = list(mapper(partial(_summarise, fit, threshold), tasks))
    found = {name: np.hstack([chunk[name] for chunk in chunks]) for name in chunks[0]}
    if not is_datable(fit, likelihood, threshold):
        for name in ("draws", "positivity_age", "chance_positive"):
            found[name][:] = np.nan
    draws = pd.DataFrame(found.pop("draws").T, people.index, range(1, PARAMETER_DRAWS + 1)).add_prefix(
        "draw_"
    )
    for name, rows in found.items():
        for limit, row in zip(LIMITS, rows, strict=False):
            people[name + limit] = assay.from_signal(row) if name.startswith("forecast") else row
    if len(cohort.treated):
        _forecast_treated(people, cohort, fit, likelihood)
    by_visit = cohort.visits[["person", "age", "value", "censored"]].copy()
    for limit, ages in zip(LIMITS, found["positivity_age"][[0, 2, 1]], strict=True):
        by_visit[f"years_positive{limit}"] = by_visit["age"] - ages[visits.person]
    return Placement(people.reset_index(), by_visit, draws.reset_index())


def describe_people(
    cohort: Cohort, fit: CohortFit, threshold: float | None = None, *, seed: int = 0, mapper: Mapper = map
) -> pd.DataFrame:
    """Return one row per person, with medians and 95% limits (``_lower``, ``_upper``).

    The people need not be those of the fit, and one visit each is enough.

    ``positivity_age`` is when amyloid passes ``threshold``, without the person's offset and the measurement
    error, supposing that they accumulate at all, which has the chance ``chance_accumulating``. It is NaN if
    the threshold lies at either end of the course. ``speed`` is a multiple of the typical person's.
    Forecasts are of a measurement that many years after the last visit, by the same tracer.

    The rest come from the feedback course. ``burden`` is the place on it at the last visit, from 0 in health
    to 1 on the plateau. ``implied_calcium_fold`` is calcium over its healthy level *as the equations imply
    it*; it was not measured.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import SamplerOptions, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> people = describe_people(cohort, fit_cohort(cohort, SamplerOptions(draws=50, rounds=1)))
    >>> bool((people.query("last_value > 60")["chance_positive"] > 0.9).all())
    True
    """
    return place_people(cohort, fit, threshold, seed=seed, mapper=mapper).people
