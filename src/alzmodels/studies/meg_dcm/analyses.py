"""Which group analyses a manifest supports, worked out and checked before anything is fitted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import NOWHERE, Question, kind_of, select_parameters
from alzmodels.errors import InputError
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.covariates import coded_covariates, column_name, spellings
from alzmodels.studies.meg_dcm.formulas import Formula, Matrix, filter_rows
from alzmodels.studies.meg_dcm.group_options import Analysis, GroupOptions
from alzmodels.studies.meg_dcm.ready_made import COVARIATES, DRUG_TRIALS, Request, ready_made
from alzmodels.studies.meg_dcm.small_groups import revealing_columns

MIN_PEOPLE = 3
MAX_SESSIONS = 24
MAX_EFFECTS = 4000
# "T" holds the time constants of the models that SPM ships.
_CANDIDATE_KINDS = ("tau_ampa", "tau_gaba", "tau_nmda", "blockade", "T")
_TITLES = {
    "crossover": "Drug (crossover)",
    "parallel": "Drug (parallel groups)",
    "severity": "Severity",
    "progression": "Progression",
    "diagnosis": "Diagnosis",
    "ageing": "Ageing",
}
_SWITCH_ARMS = {"drug": ("placebo", "drug"), "patient": ("controls", "patients")}
_PLAIN_TERMS = {
    "patient": "diagnosis",
    "years": "time since baseline",
    "drug": "treatment",
    "C(sex)": "sex",
    "interval": "the time between scans",
}
_LEVEL = re.compile(r"\[.*\]", re.DOTALL)


@dataclass(frozen=True)
class Design:
    """One analysis of one study.

    ``kind`` is the name of a ready-made analysis, or ``custom``.
    ``rows`` are the positions in the manifest of the question's recordings, and ``incomplete`` of
    those left out for want of a covariate. ``unit`` says what the tested effect is measured in.

    Attributes
    ----------
    terms
        The columns of each term of the formula, with those of the terms inside it.
    arms
        The names of what is compared: the reference, then one for each tested column. Empty for a slope.
    adjusted
        The terms that are allowed for.
    notes
        Cautions for the reader.
    """

    name: str
    kind: str
    study: str
    unit: str
    rows: np.ndarray
    incomplete: np.ndarray
    question: Question
    terms: tuple[tuple[str, ...], ...] = ()
    arms: tuple[str, ...] = ()
    adjusted: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """The analysis in the reader's words, with its study where two have it."""
        name = self.name.removesuffix(f":{self.study}")
        return _TITLES.get(self.kind, name) + f", {self.study}" * (name != self.name)

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """For each tested column and each contrast, the positions in ``arms`` of an arm and its baseline."""
        if not self.arms:
            return {}
        arm_of = {name: position for position, name in enumerate(self.question.tested, 1)}
        pairs = {name: (position, 0) for name, position in arm_of.items()}
        for label, weights in self.question.contrasts.items():
            baseline, arm = sorted(weights, key=weights.__getitem__)
            pairs[label] = arm_of[arm], arm_of[baseline]
        return pairs

    def unit_of(self, effect: str) -> str:
        """Say what one tested column or contrast measures, such as ``high minus placebo``."""
        if len(self.arms) <= 2:
            return self.unit
        return " minus ".join(self.arms[arm] for arm in self.pairs[effect])

    @property
    def withheld(self) -> set[str]:
        """The columns and contrasts that describe too few people for their values or names to be shared."""
        design, contrasts = self.question.design, self.question.contrasts
        columns = revealing_columns(design, self.question.people, self.terms or [[name] for name in design])
        return columns | {label for label, weights in contrasts.items() if columns.intersection(weights)}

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
    *,
    adjust: bool | None = None,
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
    adjust
        Whether ready-made analyses allow for their confounders. Unset: under ``default`` they do.
    """
    adjust = method == "default" if adjust is None else adjust
    manifest = manifest.reset_index(drop=True)
    covariates = coded_covariates(manifest, options, source)
    people = pd.Series(pd.factorize(manifest["participant"], sort=True)[0])
    studies = covariates.groupby(manifest.get("study", pd.Series("", manifest.index)).fillna(""), sort=False)
    if options.analyses is None:
        requests = [(study, one) for study, own in studies for one in ready_made(own, people, method, adjust)]
    else:
        requests = [
            (study, Request(name, analysis, _chosen_rows(name, analysis, own, manifest)))
            for name, analysis in options.analyses.items()
            for study, own in studies
        ]

    designs, refused, spelt = [], [], spellings(manifest, options)
    for study, request in requests:
        try:
            whole = request.covariates if request.unit else covariates
            formula = Formula.parse(request.analysis.formula, request.analysis.effect, whole)
            candidates, models = _candidates(request, options, method, parameters)
        except InputError as error:
            raise InputError(f"Analysis '{request.name}': {error}") from None
        try:
            design = _design(request, formula, candidates, models, people, method, spelt)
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
            "Add one to the manifest, name a group's reference level in meg_dcm.reference_levels, "
            "or set meg_dcm.analyses."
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
    spelt: dict[str, str],
) -> Design:
    complete = request.covariates[formula.columns].notna().all(axis=1)
    rows, incomplete = complete.index[complete].to_numpy(), complete.index[~complete].to_numpy()
    _require_people(people[rows].nunique())
    matrix = formula.design(request.covariates.loc[rows])
    values = (_centre(matrix.values) if method == "paper" else matrix.values).reset_index(drop=True)
    contrasts = {
        f"{arm} - {baseline}": {column: 1.0, base_column: -1.0}
        for (baseline, base_column), (arm, column) in combinations(
            zip(matrix.levels[1:], matrix.tested, strict=False), 2
        )
    }
    search = request.analysis.search
    question = Question(values, people[rows].to_numpy(), matrix.tested, candidates, models, search, contrasts)
    arms = _arms(formula.tested.name(), matrix, spelt)
    design = Design(
        name=request.name,
        kind=request.name if request.unit else "custom",
        study="",
        unit=_unit(request, formula, matrix, arms),
        rows=rows,
        incomplete=incomplete,
        question=question,
        terms=matrix.terms,
        arms=arms,
        adjusted=tuple(_PLAIN_TERMS.get(term, term) for term in formula.others),
        notes=tuple(
            f"It is not adjusted for {_PLAIN_TERMS.get(name, name)}, which the manifest lacks for most of "
            "a group, so the effect may come from a difference in that."
            for name in request.unknown
        ),
    )
    # A confounder may stop varying once incomplete rows are left out.
    return design.keeping(np.ones(len(people), bool)) if request.unit else design


def _arms(term: str, matrix: Matrix, spelt: dict[str, str]) -> tuple[str, ...]:
    """Name the groups that the tested term compares, if it compares any."""
    if matrix.levels:
        if spelt.keys() >= set(matrix.levels) or column_name(term) == "sex":
            return tuple(spelt.get(level, level) for level in matrix.levels)
        return tuple(f"{term} = {level}" for level in matrix.levels)
    if len(matrix.tested) == 1 and set(matrix.values[matrix.tested[0]]) == {0, 1}:
        if term.lower() in _SWITCH_ARMS:
            return _SWITCH_ARMS[term.lower()]
        if term.isidentifier() and term not in ("years", "follow_up"):
            return f"{term} = 0", f"{term} = 1"
    return ()


def _unit(request: Request, formula: Formula, matrix: Matrix, arms: tuple[str, ...]) -> str:
    if matrix.levels:
        return f"{arms[1] if len(arms) == 2 else 'each arm'} minus {arms[0]}"
    if request.unit:
        return request.unit
    return f"per unit of {formula.tested.name()}" if formula.tested.factors else "group mean"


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
