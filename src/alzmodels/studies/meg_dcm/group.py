"""From first-level fits and an analysis plan to group results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.inference import Refitter, answer_with_hierarchy
from alzmodels.dcm.group.published import answer_as_published
from alzmodels.dcm.group.questions import Answer
from alzmodels.dcm.group.refits import Refits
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
    plan: AnalysisPlan, outcomes: Sequence[Outcome | None], method: Method, mapper: Mapper = map
) -> GroupResults:
    """Run a plan on one outcome for each row of the manifest. Failed fits are left out and counted."""
    fits = {row: outcome.fit for row, outcome in enumerate(outcomes) if outcome and outcome.fit}
    fits = {row: fit for row, fit in fits.items() if np.isfinite(fit.free_energy)}
    posteriors = [fits[row].posterior if row in fits else None for row in range(len(outcomes))]
    prior = next((fit.prior for fit in fits.values()), Gaussian((), np.empty(0), np.empty((0, 0))))

    def refitter_of(design: Design) -> Refitter:
        return Refits([fits[row] for row in design.rows], design.question.people, mapper)

    return _infer(plan, prior, posteriors, method, refitter_of)


def infer_saved_groups(plan: AnalysisPlan, saved: SavedFits, method: Method) -> GroupResults:
    """Run a plan on fits that SPM saved. These cannot be refitted, so `default` makes one pass."""
    results = _infer(plan, saved.prior, [fit.posterior for fit in saved.fits], method, lambda _: None)
    return GroupResults(results.analyses, results.skipped, from_saved_fits=True)


def _infer(
    plan: AnalysisPlan,
    prior: Gaussian,
    posteriors: Sequence[Gaussian | None],
    method: Method,
    refitter_of: Callable[[Design], Refitter | None],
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
        used = [posterior for row in design.rows if (posterior := posteriors[row]) is not None]
        if method == "paper":
            answer = answer_as_published(design.question, prior, used)
        else:
            answer = answer_with_hierarchy(design.question, prior, used, refitter_of(design))
        reported = prior.index(answer.recordings.columns)
        own = np.array([posterior.mean[reported] for posterior in used])
        results.append(AnalysisResult(design, answer, unfitted, own))
    return GroupResults(tuple(results), skipped)
