"""Which group analyses a manifest supports, worked out and checked before anything is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import NOWHERE, Question, kind_of, select_parameters
from alzmodels.errors import InputError
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.covariates import coded_covariates
from alzmodels.studies.meg_dcm.formulas import Formula, filter_rows
from alzmodels.studies.meg_dcm.group_options import Analysis, GroupOptions

MIN_PEOPLE = 3
MAX_SESSIONS = 24
MAX_EFFECTS = 4000
DRUG_TRIALS = ("crossover", "parallel")
# "T" holds the time constants of the models that SPM ships.
_CANDIDATE_KINDS = ("tau_ampa", "tau_gaba", "tau_nmda", "blockade", "T")


@dataclass(frozen=True)
class Design:
    """One analysis of one study.

    ``rows`` are the positions in the manifest of the question's recordings, and ``incomplete`` of
    those left out for want of a covariate. ``unit`` says what the tested effect is measured in.
    """

    name: str
    kind: str
    study: str
    unit: str
    rows: np.ndarray
    incomplete: np.ndarray
    question: Question

    def keeping(self, usable: np.ndarray) -> "Design":
        """Return the design over the manifest's ``usable`` rows alone."""
        kept = usable[self.rows]
        design = self.question.design[kept].reset_index(drop=True)
        # A site or the like that has lost all its recordings needs no adjusting for.
        idle = [
            name
            for name in design.columns[1:]
            if name not in self.question.tested and design[name].nunique() < 2
        ]
        question = replace(self.question, design=design.drop(columns=idle), people=self.question.people[kept])
        return replace(self, rows=self.rows[kept], question=question)


@dataclass(frozen=True)
class AnalysisPlan:
    """The analyses to run, and why others cannot be."""

    designs: tuple[Design, ...]
    skipped: dict[str, str]


@dataclass(frozen=True)
class _Request:
    kind: str
    unit: str
    analysis: Analysis
    covariates: pd.DataFrame  # of the chosen rows


def plan_analyses(
    manifest: pd.DataFrame,
    options: GroupOptions,
    method: Method,
    parameters: Sequence[str],
    source: str = "the manifest",
) -> AnalysisPlan:
    """Build the design of each analysis in each study.

    A ready-made analysis that cannot be estimated is skipped with its reason, as is a named one that
    suits only some studies. A named one that suits none is an `InputError`.

    Parameters
    ----------
    manifest
        One row for each recording: ``participant``, optionally ``study``, and covariates in lower case.
    parameters
        The names of the first-level model's free parameters.
    """
    manifest = manifest.reset_index(drop=True)
    covariates = coded_covariates(manifest, options, source)
    people = pd.Series(pd.factorize(manifest["participant"], sort=True)[0])
    studies = covariates.groupby(manifest.get("study", pd.Series("", manifest.index)).fillna(""), sort=False)
    if options.analyses is None:
        requests = [(study, one) for study, own in studies for one in _ready_made(own, people, method)]
    else:
        requests = [
            (study, _Request(name, "", analysis, _chosen_rows(name, analysis, own, manifest)))
            for name, analysis in options.analyses.items()
            for study, own in studies
        ]

    designs, refused = [], []
    for study, request in requests:
        try:
            formula = Formula.parse(request.analysis.formula, request.analysis.effect, request.covariates)
            candidates, models = _candidates(request, options, method, parameters)
        except InputError as error:
            raise InputError(f"Analysis '{request.kind}': {error}") from None
        complete = request.covariates[list(set(formula.variables.values()))].notna().all(axis=1)
        rows, incomplete = complete.index[complete].to_numpy(), complete.index[~complete].to_numpy()
        try:
            _require_people(people[rows].nunique())
            matrix, tested = formula.design(request.covariates.loc[rows])
            matrix = _centre(matrix) if method == "paper" else matrix
            question = Question(
                matrix.reset_index(drop=True),
                people[rows].to_numpy(),
                tested,
                candidates,
                models,
                request.analysis.search,
            )
            check_estimable(question, len(parameters))
        except InputError as error:
            refused.append((request.kind, study, str(error)))
        else:
            kind = request.kind if options.analyses is None else "custom"
            unit = request.unit or (
                "group mean" if tested == ("Intercept",) else f"per unit of {formula.tested.name()}"
            )
            designs.append(Design(request.kind, kind, study, unit, rows, incomplete, question))

    names = [design.name for design in designs]
    for name, _, reason in refused:
        if options.analyses is not None and name not in names:
            raise InputError(f"Analysis '{name}' cannot be estimated from {source}. {reason}")
    skipped = {f"{name}:{study}" if studies.ngroups > 1 else name: reason for name, study, reason in refused}
    if not requests:
        skipped["group"] = (
            "There is only one recording."
            if len(manifest) == 1
            else "None of drug, mmse, years, patient and age varies within a study. "
            "Add one to the manifest, or set meg_dcm.analyses."
        )
    return AnalysisPlan(
        tuple(
            replace(one, name=f"{one.name}:{one.study}") if names.count(one.name) > 1 else one
            for one in designs
        ),
        skipped,
    )


def check_estimable(question: Question, n_parameters: int) -> None:
    """Raise `InputError` unless every column of the design has an effect of its own to estimate."""
    _require_people(question.n_people)
    if np.bincount(question.people).max() > MAX_SESSIONS:
        raise InputError(f"Someone has over {MAX_SESSIONS} sessions. Check the participant column.")
    design = question.design
    if design.shape[1] * n_parameters > MAX_EFFECTS:
        raise InputError(
            f"Its columns times the model's free parameters exceed {MAX_EFFECTS}. Use fewer covariates."
        )
    for count, name in enumerate(design.columns[1:], 2):
        if design[name].nunique() < 2:
            raise InputError(f"'{name}' has one value in all of its recordings.")
        columns = design.iloc[:, 1:count]
        if (
            np.linalg.matrix_rank(((columns - columns.mean()) / columns.std()).to_numpy(), tol=1e-6)
            < count - 1
        ):
            raise InputError(f"'{name}' follows from the other covariates. Leave one of them out.")
    if question.degrees_of_freedom < MIN_PEOPLE - 1:
        raise InputError(f"{question.n_people} people are too few for a design of {design.shape[1]} columns.")


def _require_people(count: int) -> None:
    if count < MIN_PEOPLE:
        raise InputError(f"It needs at least {MIN_PEOPLE} people, and has {count}.")


def _chosen_rows(
    name: str, analysis: Analysis, covariates: pd.DataFrame, manifest: pd.DataFrame
) -> pd.DataFrame:
    if analysis.rows is None:
        return covariates
    try:
        return covariates[filter_rows(analysis.rows, manifest)[covariates.index]]
    except InputError as error:
        raise InputError(f"Analysis '{name}': {error}") from None


def _ready_made(covariates: pd.DataFrame, people: pd.Series, method: Method) -> Iterator[_Request]:
    """Yield the analyses that follow from the covariates that vary in one study."""
    varying = {
        name
        for name in ("drug", "mmse", "years", "patient", "age")
        if name in covariates and covariates[name].nunique() > 1
    }
    by_person = covariates.groupby(people)
    crossover = "drug" in varying and (by_person["drug"].nunique() > 1).any()
    is_baseline = pd.Series(True, covariates.index)
    if "years" in varying:
        seen_once = by_person["years"].transform("size") == 1
        is_baseline &= (covariates["years"] == 0) | (covariates["years"].isna() & seen_once)
    if crossover:
        is_baseline &= covariates["drug"] != 1
    baseline = covariates[is_baseline]

    def request(kind: str, unit: str, term: str, rows: pd.DataFrame, confounder: str = "") -> _Request:
        # Where drug and time both vary, the effect of either would otherwise pass for the other's.
        adjust = method == "default" and confounder in varying and _separable(rows, term, confounder)
        return _Request(kind, unit, Analysis(formula=f"{term} + {confounder}" if adjust else term), rows)

    if "drug" in varying:
        yield request(
            "crossover" if crossover else "parallel", "drug minus placebo", "drug", covariates, "years"
        )
    if "mmse" in varying:
        patients = (
            baseline[baseline["patient"] == 1]
            if covariates.get("patient", pd.Series()).notna().any()
            else baseline
        )
        if method == "paper":
            yield request(
                "severity", "per SD of MMSE", "mmse", patients.assign(mmse=_z_score(patients["mmse"]))
            )
        else:
            yield request("severity", "per MMSE point", "mmse", patients)
    if "years" in varying:
        followed = covariates[(by_person["years"].transform("max") > 0)]
        if method == "paper":
            later = followed["years"] > 0
            interval = _z_score(followed["years"][later]).reindex(followed.index, fill_value=0.0)
            rows = followed.assign(
                follow_up=later.where(followed["years"].notna()).astype(float), interval=interval
            )
            yield request(
                "progression",
                "per follow-up",
                "follow_up + interval" if interval.any() else "follow_up",
                rows,
            )
        else:
            yield request("progression", "per year", "years", followed, "drug")
    if "patient" in varying:
        yield request("diagnosis", "patient minus control", "patient", baseline)
    if "age" in varying:
        yield request("ageing", "per decade", "decades", baseline.assign(decades=baseline["age"] / 10))


def _separable(rows: pd.DataFrame, term: str, confounder: str) -> bool:
    """Whether a confounder is known for every row and leaves the term something of its own."""
    pair = rows.loc[rows[term].notna(), [term, confounder]]
    return bool(
        pair.notna().all(axis=None) and (pair.nunique() > 1).all() and abs(pair.corr().iloc[0, 1]) < 1 - 1e-9
    )


def _z_score(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / values.std() if values.nunique() > 1 else values * 0.0


def _centre(design: pd.DataFrame) -> pd.DataFrame:
    """Centre all but 0-or-1 columns: SPM12's prior on the first column suits a mean, not an extrapolation."""
    return design - design.mean().where(~design.isin([0, 1]).all(), 0.0)


def _candidates(
    request: _Request, options: GroupOptions, method: Method, parameters: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Return the parameters on which an effect is sought, and the given models."""
    analysis = request.analysis
    models = {name: select_parameters(keys, parameters) for name, keys in (analysis.models or {}).items()}
    if NOWHERE in models:
        raise InputError(f"The model '{NOWHERE}' is built in. Leave it out.")
    in_models = [name for names in models.values() for name in names]
    keys = analysis.parameters or in_models or options.group_parameters
    if not keys:
        kinds = dict.fromkeys(map(kind_of, parameters))
        keys = [kind for kind in _CANDIDATE_KINDS if kind in kinds]
        if method == "paper" and request.kind not in DRUG_TRIALS and "blockade" in kinds:
            keys = ["blockade"]
        if not keys:
            raise InputError(
                f"Say where to look for effects in meg_dcm.group_parameters: {', '.join(kinds)}."
            )
    return select_parameters([*keys, *in_models], parameters), models
