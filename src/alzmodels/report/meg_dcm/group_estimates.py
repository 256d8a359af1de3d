"""Group results as rows of estimates.csv."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import family_of, kind_of
from alzmodels.report.document import ESTIMATE_COLUMNS
from alzmodels.report.meg_dcm.model_words import parameter_words
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.synthetic.meg_people import planted_effects

MEASURE_LABELS = {
    "dcm": "Detected by the model",
    "target": "Target named",
    "sensor": "Detected at the sensors",
}
_MEAN = "Intercept"


def tested_effects(result: AnalysisResult, settings: MegDcmSettings, *, common: bool = False) -> pd.DataFrame:
    """Return the tested effects and contrasts with their ``term`` and ``unit``, and any ``planted`` value.

    They are those on single parameters, or those ``common`` to a kind, of which `paper` has none.
    """
    design, answer = result.design, result.answer
    compared = [*design.question.tested, *design.question.contrasts]
    effects = answer.effects if not common else answer.effects[:0] if answer.common is None else answer.common
    effects = effects[effects["covariate"].isin(compared)]
    planted = planted_effects(settings, settings.seed).get(design.kind) if settings.data is None else None
    if planted is not None:
        planted = planted | {
            kind_of(name): value / len(settings.graph.names) for name, value in planted.items()
        }
    return effects.assign(
        term=effects["parameter"]
        if len(compared) == 1
        else effects["covariate"] + ":" + effects["parameter"],
        unit=effects["covariate"].map(design.unit_of),
        planted=[np.nan if planted is None else planted.get(name, 0.0) for name in effects["parameter"]],
    )


def headline_kind(result: AnalysisResult) -> str:
    """Return the kind to quote: the target's if one is named, else the blockade, else the first."""
    answer, question = result.answer, result.design.question
    shown = list(dict.fromkeys(map(family_of, answer.effects["parameter"])))
    if answer.p_any_change is not None and answer.target:
        if answer.target in shown:
            return answer.target
        named = question.model_space().get(answer.target, ())
        shown = [family_of(name) for name in named] or [answer.target.removeprefix("other ")]
    return "blockade" if "blockade" in shown else shown[0]


def headline_effects(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    """Return the tested effects on each parameter of the `headline_kind`."""
    effects = tested_effects(result, settings)
    return effects[effects["parameter"].map(family_of) == headline_kind(result)]


def group_estimates(
    results: GroupResults, power: PowerCurve | None, settings: MegDcmSettings, labels: Mapping[str, str] = {}
) -> pd.DataFrame:
    """Return every group result, one to a row. ``labels`` has the words for SPM's parameters."""
    frames = [_analysis_rows(result, settings, labels) for result in results.analyses]
    if power is not None:
        curve = power.power.assign(unit="share of simulated trials")
        terms = "power:" + curve["measure"] + ":" + curve["participants"].astype(str)
        frames.append(
            curve.assign(
                analysis="planner", term=terms, estimate=curve["power"], people=curve["participants"]
            )
        )
    columns = [*ESTIMATE_COLUMNS, "sd", "probability", "unit", "people", "recordings", "planted", "label"]
    return (pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()).reindex(columns=columns)


def _analysis_rows(
    result: AnalysisResult, settings: MegDcmSettings, labels: Mapping[str, str]
) -> pd.DataFrame:
    design, answer = result.design, result.answer
    tested, common = tested_effects(result, settings), tested_effects(result, settings, common=True)
    averaged = tested[["parameter", "unit"]].assign(
        term="averaged:" + tested["term"],
        estimate=tested["averaged"],
        sd=tested["averaged_sd"],
        probability=tested["presence"],
    )
    adjusted = answer.effects.drop(tested.index)
    adjusted = adjusted.assign(
        term=adjusted["covariate"].replace(_MEAN, "mean") + ":" + adjusted["parameter"]
    )
    probabilities = {
        "p_any_change": answer.p_any_change,
        **dict(zip("model:" + answer.models["model"].astype(str), answer.models["probability"], strict=True)),
        "elsewhere": answer.elsewhere,
    }
    models = pd.DataFrame(
        {"term": term, "estimate": value, "unit": "p-value" if term == "p_any_change" else "probability"}
        for term, value in probabilities.items()
        if value is not None
    )
    parts = (tested, averaged, models, common[~common["term"].isin(tested["term"])], adjusted)
    rows = pd.concat([part for part in parts if len(part)], ignore_index=True)
    return rows.assign(
        analysis=design.name,
        people=design.question.n_people,
        recordings=design.rows.size,
        label=rows["parameter"].map(lambda name: parameter_words(name, labels), na_action="ignore"),
    )
