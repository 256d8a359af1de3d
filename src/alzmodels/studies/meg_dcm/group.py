"""From first-level fits and an analysis plan to group results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.inference import answer, answer_with_hierarchy
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.published import answer_as_published
from alzmodels.dcm.group.questions import Answer
from alzmodels.dcm.joint.linearised import linearise_study
from alzmodels.dcm.joint.study import Circuits
from alzmodels.errors import InputError
from alzmodels.options import Method
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.analyses import AnalysisPlan, Design, check_estimable
from alzmodels.studies.meg_dcm.spm_fits import SavedFits


@dataclass(frozen=True)
class AnalysisResult:
    """One analysis, over the recordings that could be used.

    ``unfitted`` holds the manifest positions of those that could not, and ``own`` each used recording's
    estimates of the reported parameters from its own fit, [recording, parameter].
    """

    design: Design
    answer: Answer
    unfitted: np.ndarray
    own: np.ndarray


@dataclass(frozen=True)
class GroupResults:
    """Every analysis that could be run, and why the others could not."""

    analyses: tuple[AnalysisResult, ...]
    skipped: dict[str, str]
    from_saved_fits: bool = False


def infer_groups(
    plan: AnalysisPlan,
    outcomes: Sequence[Outcome],
    circuits: Sequence[Circuits],
    method: Method,
    seed: int = 0,
    mapper: Mapper = map,
) -> GroupResults:
    """Run a plan on one outcome for each row of the manifest. Failed fits are left out and counted.

    ``circuits`` are those of the studies that were fitted as a whole.
    """
    fits = {row: one.fit for row, one in enumerate(outcomes) if one.fit and np.isfinite(one.fit.free_energy)}
    posteriors = [fits[row].posterior if row in fits else None for row in range(len(outcomes))]
    prior = next((fit.prior for fit in fits.values()), Gaussian((), np.empty(0), np.empty((0, 0))))
    observed: dict[int, Observations] = {}
    for study in circuits if method == "default" else ():
        if any(np.isin(design.rows, study.rows).any() for design in plan.designs):
            observed |= dict.fromkeys(
                study.rows, linearise_study(study, [fits[row] for row in study.rows], mapper)
            )
    return _infer(plan, prior, posteriors, observed, method, seed)


def infer_saved_groups(plan: AnalysisPlan, saved: SavedFits, method: Method, seed: int = 0) -> GroupResults:
    """Run a plan on fits that SPM saved."""
    results = _infer(plan, saved.prior, [fit.posterior for fit in saved.fits], {}, method, seed)
    return replace(results, from_saved_fits=True)


def _infer(
    plan: AnalysisPlan,
    prior: Gaussian,
    posteriors: Sequence[Gaussian | None],
    observed: Mapping[int, Observations],
    method: Method,
    seed: int,
) -> GroupResults:
    usable = np.array([posterior is not None for posterior in posteriors])
    results, skipped = [], dict(plan.skipped)
    for planned in plan.designs:
        design, unfitted = planned.keeping(usable), planned.rows[~usable[planned.rows]]
        try:
            check_estimable(design.question, len(prior.names))
        except InputError as error:
            skipped[design.name] = f"{unfitted.size} of its recordings could not be fitted. {error}"
            continue
        design = replace(design, question=design.question.within(prior.names))
        used = [posterior for row in design.rows if (posterior := posteriors[row]) is not None]
        if method == "paper":
            found = answer_as_published(design.question, prior, used)
        elif observed:
            found = answer(design.question, observed[design.rows[0]], design.rows, seed)
        else:
            found = answer_with_hierarchy(design.question, prior, used, seed)
        reported = prior.index(found.recordings.columns)
        own = np.array([posterior.mean[reported] for posterior in used])
        results.append(AnalysisResult(design, found, unfitted, own))
    return GroupResults(tuple(results), skipped)
