"""Which group analyses a manifest supports, worked out and checked before anything is fitted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import NOWHERE, Question, kind_of, select_parameters
from alzmodels.errors import InputError
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.covariates import coded_covariates
from alzmodels.studies.meg_dcm.formulas import Formula, filter_rows
from alzmodels.studies.meg_dcm.group_options import Analysis, GroupOptions
from alzmodels.studies.meg_dcm.ready_made import COVARIATES, DRUG_TRIALS, Request, ready_made
from alzmodels.studies.meg_dcm.small_groups import revealing_columns

MIN_PEOPLE = 3
MAX_SESSIONS = 24
MAX_EFFECTS = 4000
# "T" holds the time constants of the models that SPM ships.
_CANDIDATE_KINDS = ("tau_ampa", "tau_gaba", "tau_nmda", "blockade", "T")
_LEVEL = re.compile(r"\[.*\]", re.DOTALL)


@dataclass(frozen=True)
class Design:
    """One analysis of one study.

    ``kind`` is the name of a ready-made analysis, or ``custom``.
    ``rows`` are the positions in the manifest of the question's recordings, and ``incomplete`` of
    those left out for want of a covariate. ``unit`` says what the tested effect is measured in.
    ``terms`` lists the columns of each term of the formula, with those of the terms inside it.
    """

    name: str
    kind: str
    study: str
    unit: str
    rows: np.ndarray
    incomplete: np.ndarray
    question: Question
    terms: tuple[tuple[str, ...], ...] = ()

    @property
    def withheld(self) -> set[str]:
        """The columns that describe too few people for their estimates, or their names, to be shared."""
        design = self.question.design
        return revealing_columns(design, self.question.people, self.terms or [[name] for name in design])

    @property
    def shareable(self) -> bool:
        return not self.withheld.issuperset(self.question.tested)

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
        requests = [(study, one) for study, own in studies for one in ready_made(own, people, method)]
    else:
        requests = [
            (study, Request(name, analysis, _chosen_rows(name, analysis, own, manifest)))
            for name, analysis in options.analyses.items()
            for study, own in studies
        ]

    designs, refused = [], []
    for study, request in requests:
        try:
            whole = request.covariates if request.unit else covariates
            formula = Formula.parse(request.analysis.formula, request.analysis.effect, whole)
            candidates, models = _candidates(request, options, method, parameters)
        except InputError as error:
            raise InputError(f"Analysis '{request.name}': {error}") from None
        try:
            design = _design(request, formula, candidates, models, people, method)
            check_estimable(design.question, len(parameters))
        except InputError as error:
            refused.append((request.name, study, str(error)))
        else:
            designs.append(replace(design, study=study))

    names = [design.name for design in designs]
    for name, _, reason in refused:
        if options.analyses is not None and name not in names:
            raise InputError(f"Analysis '{name}' cannot be estimated from {source}. {reason}")
    skipped = {f"{name}:{study}" if studies.ngroups > 1 else name: reason for name, study, reason in refused}
    if not requests:
        skipped["group"] = (
            "There is only one recording."
            if len(manifest) == 1
            else f"None of {', '.join(COVARIATES)} varies within a study. "
            "Add one to the manifest, or set meg_dcm.analyses."
        )
    return AnalysisPlan(
        tuple(
            replace(one, name=f"{one.name}:{one.study}") if names.count(one.name) > 1 else one
            for one in designs
        ),
        skipped,
    )


def _design(
    request: Request,
    formula: Formula,
    candidates: tuple[str, ...],
    models: dict[str, tuple[str, ...]],
    people: pd.Series,
    method: Method,
) -> Design:
    complete = request.covariates[formula.columns].notna().all(axis=1)
    rows, incomplete = complete.index[complete].to_numpy(), complete.index[~complete].to_numpy()
    _require_people(people[rows].nunique())
    matrix = formula.design(request.covariates.loc[rows])
    values = (_centre(matrix.values) if method == "paper" else matrix.values).reset_index(drop=True)
    tested = matrix.tested
    question = Question(values, people[rows].to_numpy(), tested, candidates, models, request.analysis.search)
    if request.unit:
        return Design(request.name, request.name, "", request.unit, rows, incomplete, question, matrix.terms)
    unit = "group mean" if tested == ("Intercept",) else f"per unit of {formula.tested.name()}"
    return Design(request.name, "custom", "", unit, rows, incomplete, question, matrix.terms)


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
        term = _LEVEL.sub("", name)  # a level is a cell's text
        if design[name].nunique() < 2:
            raise InputError(f"'{term}' has one value in all of its recordings.")
        so_far = design.iloc[:, 1:count]
        if np.linalg.matrix_rank((so_far - so_far.mean()) / so_far.std(), tol=1e-6) < count - 1:
            raise InputError(
                f"'{term}' follows from the other covariates. Write a formula without one of them."
            )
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


def _centre(design: pd.DataFrame) -> pd.DataFrame:
    """Centre all but 0-or-1 columns: SPM12's prior on the first column suits a mean, not an extrapolation."""
    return design - design.mean().where(~design.isin([0, 1]).all(), 0.0)


def _candidates(
    request: Request, options: GroupOptions, method: Method, parameters: Sequence[str]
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
        if method == "paper" and request.name not in DRUG_TRIALS and "blockade" in kinds:
            keys = ["blockade"]
        if not keys:
            raise InputError(
                f"Say where to look for effects in meg_dcm.group_parameters: {', '.join(kinds)}."
            )
    return select_parameters([*keys, *in_models], parameters), models
