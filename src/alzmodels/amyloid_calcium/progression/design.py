"""How a cohort's columns become the numbers that the model reads. A saved fit reads new people alike."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.errors import InputError
from alzmodels.privacy import SMALLEST_GROUP

DIAGNOSES = ("CN", "MCI", "AD")
MOST_COVARIATE_TERMS = 12

_MOST_BELOW_SCREEN = 0.02
_FAR_STEPS = 4


@dataclass(frozen=True)
class Visits:
    """Person ``p`` has the rows ``starts[p]:starts[p + 1]``, each ``years`` after their first.

    By person: ``first_age``, ``apoe4``, centred ``traits``, and ``diagnosis``, which is 0 where unknown and
    otherwise counts along `DIAGNOSES`. By visit: the rest, with ``tracer`` counting along `Design.tracers`.
    """

    starts: np.ndarray
    first_age: np.ndarray
    apoe4: np.ndarray
    traits: np.ndarray
    diagnosis: np.ndarray
    years: np.ndarray
    signal: np.ndarray
    censored: np.ndarray
    tracer: np.ndarray

    @property
    def person(self) -> np.ndarray:
        return np.repeat(np.arange(self.first_age.size), np.diff(self.starts))

    @property
    def first(self) -> np.ndarray:
        return self.starts[:-1]

    @property
    def last(self) -> np.ndarray:
        return self.starts[1:] - 1

    @property
    def number(self) -> np.ndarray:
        """Each visit's place among its person's, from zero."""
        return np.arange(self.years.size) - self.first[self.person]

    @property
    def limits(self) -> tuple[float, float]:
        """The signals below and above which the assay reports only a bound."""
        below, above = self.signal[self.censored < 0], self.signal[self.censored > 0]
        return (np.median(below) if below.size else -np.inf), (np.median(above) if above.size else np.inf)

    def where(self, kept: np.ndarray) -> "Visits":
        """Keep the visits that a mask picks, and their people. Nobody may lose only their first."""
        counts = np.bincount(self.person[kept], minlength=self.first_age.size)
        by_person = (
            values[counts > 0] for values in (self.first_age, self.apoe4, self.traits, self.diagnosis)
        )
        by_visit = (values[kept] for values in (self.years, self.signal, self.censored, self.tracer))
        return Visits(np.r_[0, np.cumsum(counts[counts > 0])], *by_person, *by_visit)


def plain_visits(person: np.ndarray, age: np.ndarray, apoe4: np.ndarray) -> Visits:
    """Lay out rows that are sorted by person number and age, with nothing measured yet."""
    starts = np.r_[0, np.cumsum(np.bincount(person))]
    first_age, blank = age[starts[:-1]], np.zeros(age.size)
    traits, diagnosis = np.zeros((first_age.size, 0)), np.zeros(first_age.size, int)
    years = age - first_age[person]
    return Visits(
        starts, first_age, apoe4[starts[:-1]], traits, diagnosis, years, blank, blank, blank.astype(int)
    )


@dataclass(frozen=True)
class Covariate:
    """One term: a column of numbers, or one ``label`` of a column against the ``against`` label.

    ``step`` is a large difference in it: one between labels, and two SDs of a number.
    ``is_apoe4`` marks the allele count, whose effect on onset is already ``apoe4_shift``.
    ``is_flag`` marks numbers that are all 0 or 1.
    """

    term: str
    column: str
    centre: float
    step: float
    label: str | None = None
    against: str | None = None
    is_apoe4: bool = False
    is_flag: bool = False

    def suits(self, cells: pd.Series) -> bool:
        """Whether new people's cells are coded as the fit's were."""
        if pd.api.types.is_numeric_dtype(cells) != (self.label is None):
            return False
        if self.label is None:
            return bool(((cells - self.centre).abs() <= _FAR_STEPS * self.step).all())
        return self.term != self.column or bool(cells.isin([self.label, self.against]).all())

    def read(self, covariates: pd.DataFrame) -> pd.Series:
        cells = covariates[self.column]
        return (
            cells.astype(float)
            if self.label is None
            else (cells == self.label).where(cells.notna()).astype(float)
        )


@dataclass(frozen=True)
class Design:
    """What a fit allows for.

    Attributes
    ----------
    mean_apoe4
        The allele count of people with no genotype.
    tracers, tracer_shifts
        The tracers or assays, the reference first, and roughly how much higher each reads in health.
    screen
        For each tracer, the signal that a first value had to pass. Empty if people were not screened.
    """

    assay: Assay
    mean_apoe4: float = 0.0
    covariates: tuple[Covariate, ...] = ()
    tracers: tuple[str, ...] = ()
    tracer_shifts: tuple[float, ...] = ()
    by_diagnosis: bool = False
    screen: tuple[float, ...] = ()

    def surprises(self, cohort: Cohort) -> list[str]:
        """Return notes on what new people have that the fit lacks. Refuse what would misplace them."""
        notes, tracers = [], set(cohort.visits.get("tracer", ()))
        if self.tracers and (not tracers or tracers - set(self.tracers)):
            unknown = (
                f"Some values are not labelled with a tracer or assay of the fit ({', '.join(self.tracers)})."
            )
            if tracers and self.assay.biomarker != "centiloid":
                raise InputError(f"{unknown} Correct the labels, or leave those rows out.")
            notes.append(f"{unknown} They are read as {self.tracers[0]}.")
        for column, cells in cohort.covariates.items():
            terms = [covariate for covariate in self.covariates if covariate.column == column]
            unlike = cells.notna().any() and not terms[0].suits(cells.dropna())
            if unlike:
                raise InputError(
                    f"The covariate '{column}' is not coded as it was in the fit. Use the same labels or "
                    "unit."
                )
        return notes

    def lay_out(self, cohort: Cohort) -> Visits:
        """Return the visits. A missing covariate takes its mean, and a rare tracer is the reference."""
        table, people = cohort.visits, cohort.first_visits
        alleles = table["apoe4"].fillna(self.mean_apoe4).to_numpy(float)
        visits = plain_visits(cohort.person_number, table["age"].to_numpy(float), alleles)
        for missing in {covariate.column for covariate in self.covariates} - set(cohort.covariates):
            raise InputError(f"The fit has the covariate '{missing}'. Read these people with it too.")
        known = cohort.covariates.reindex(people["person"])
        traits = [(covariate.read(known) - covariate.centre).fillna(0) for covariate in self.covariates]
        tracer = pd.Index(self.tracers).get_indexer(table["tracer"]) if "tracer" in table else visits.tracer
        return replace(
            visits,
            traits=np.reshape(traits, (len(traits), len(people))).T,
            diagnosis=self.by_diagnosis * (pd.Index(DIAGNOSES).get_indexer(people["diagnosis"]) + 1),
            signal=self.assay.to_signal(table["value"]),
            censored=table["censored"].to_numpy(float),
            tracer=np.maximum(tracer, 0),
        )


def design_of(cohort: Cohort) -> Design:
    """Decide what to allow for, from what the cohort holds."""
    people = cohort.first_visits
    design = Design(
        cohort.assay,
        mean_apoe4=float(np.nan_to_num(people["apoe4"].mean())),
        covariates=_covariates(cohort),
        tracers=_tracers(cohort),
        by_diagnosis=bool(people["diagnosis"].notna().any()),
    )
    visits, direction = design.lay_out(cohort), cohort.assay.direction
    burden, tracers = direction * visits.signal, range(max(len(design.tracers), 1))
    healthiest = np.array([np.quantile(burden[visits.tracer == tracer], 0.15) for tracer in tracers])
    # Centiloids are meant to agree between tracers.
    shifts = (healthiest - healthiest[0]) * (cohort.biomarker != "centiloid")
    first, first_tracer = burden[visits.first], visits.tracer[visits.first]
    is_healthy = first - shifts[first_tracer] < cohort.assay.threshold_burden * cohort.assay.span / 2
    screen = []
    if is_healthy.mean() < _MOST_BELOW_SCREEN if cohort.screened is None else cohort.screened:
        firsts = (first[first_tracer == tracer] for tracer in tracers)
        screen = [np.quantile(values, 0.01, method="lower") if values.size else 0.0 for values in firsts]
    shifts, screen = ([float(direction * value) for value in values] for values in (shifts, screen))
    return replace(design, tracer_shifts=tuple(shifts), screen=tuple(screen))


def _tracers(cohort: Cohort) -> tuple[str, ...]:
    if "tracer" not in cohort.visits:
        return ()
    people = cohort.visits.groupby("tracer")["person"].nunique()
    at_first = cohort.first_visits["tracer"].value_counts()
    common = people.index[people >= SMALLEST_GROUP]
    return tuple(sorted(common, key=lambda name: (name != cohort.reference, -at_first.get(name, 0))))


def _covariates(cohort: Cohort) -> tuple[Covariate, ...]:
    people = cohort.first_visits.set_index("person")
    known, terms = cohort.covariates.reindex(people.index), []
    for column, cells in known.items():
        counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if counts.iloc[1:].sum() < SMALLEST_GROUP:
            raise InputError(
                f"The covariate '{column}' differs from its commonest value in fewer than {SMALLEST_GROUP} "
                "of the people who are fitted. Take it out of `adni_sde.covariates`."
            )
        if pd.api.types.is_numeric_dtype(cells):
            step = np.ptp(counts.index) if len(counts) == 2 else 2 * cells.std()
            kind = {"is_apoe4": cells.equals(people["apoe4"]), "is_flag": set(counts.index) == {0, 1}}
            terms.append(Covariate(column, column, float(cells.mean()), float(step), None, None, **kind))
            continue
        # A label that few people have counts as the commonest, so that no estimate describes those few.
        against, *labels = counts.index[counts >= SMALLEST_GROUP].union(counts.index[:1], sort=False)
        if len(counts) == 2:  # so that the sign does not hang on which is commoner
            against, *labels = sorted(counts.index)
        for label in labels:
            term = column if len(counts) == 2 else f"{column}={label}"
            terms.append(Covariate(term, column, float(counts[label] / counts.sum()), 1.0, label, against))
    if len(terms) > MOST_COVARIATE_TERMS:
        raise InputError(
            f"`adni_sde.covariates` makes {len(terms)} terms, and at most {MOST_COVARIATE_TERMS} can be "
            "fitted. Each label of a column of words is one. Name fewer columns, or merge labels."
        )
    return tuple(terms)
