"""Group results as rows of estimates.csv, and the words for their parts."""

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import kind_of
from alzmodels.report.document import ESTIMATE_COLUMNS
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.synthetic.meg_people import planted_effects

KIND_LABELS = {
    "blockade": "NMDA blockade",
    "tau_ampa": "AMPA time constant",
    "tau_gaba": "GABA time constant",
    "tau_nmda": "NMDA time constant",
}
MEASURE_LABELS = {
    "dcm": "DCM effect detected",
    "target": "Target named",
    "sensor": "Sensor amplitude, p < 0.05",
}
_MEAN = "Intercept"


def tested_effects(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    """Return the tested effects with their ``term``, and their ``planted`` value where that is known."""
    tested = result.design.question.tested
    effects = result.answer.effects
    effects = effects[effects["covariate"].isin(tested)]
    planted = (
        planted_effects(settings, settings.seed).get(result.design.kind) if settings.data is None else None
    )
    return effects.assign(
        term=effects["parameter"] if len(tested) == 1 else effects["covariate"] + ":" + effects["parameter"],
        planted=[np.nan if planted is None else planted.get(name, 0.0) for name in effects["parameter"]],
    )


def headline_effects(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    """Return the tested effects on the blockade, or all of them in an analysis without it."""
    effects = tested_effects(result, settings)
    blockades = effects[effects["parameter"].map(kind_of) == "blockade"]
    return effects if blockades.empty else blockades


def group_estimates(
    results: GroupResults, power: PowerCurve | None, settings: MegDcmSettings
) -> pd.DataFrame:
    """Return every group result, one to a row."""
    frames = [_analysis_rows(result, settings) for result in results.analyses]
    if power is not None:
        curve = power.power.assign(unit="share of simulated trials")
        terms = "power:" + curve["measure"] + ":" + curve["participants"].astype(str)
        frames.append(
            curve.assign(
                analysis="planner", term=terms, estimate=curve["power"], people=curve["participants"]
            )
        )
    columns = [*ESTIMATE_COLUMNS, "sd", "probability", "unit", "people", "recordings", "planted"]
    return (pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()).reindex(columns=columns)


def _analysis_rows(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    design, answer = result.design, result.answer
    tested = tested_effects(result, settings).assign(unit=design.unit)
    averaged = pd.DataFrame(
        {
            "term": "averaged:" + tested["term"],
            "estimate": tested["averaged"],
            "sd": tested["averaged_sd"],
            "probability": tested["presence"],
            "unit": design.unit,
        }
    )
    adjusted = answer.effects.drop(tested.index)
    adjusted = adjusted.assign(
        term=adjusted["covariate"].replace(_MEAN, "mean") + ":" + adjusted["parameter"]
    )
    probabilities = dict(
        zip("model:" + answer.models["model"].astype(str), answer.models["probability"], strict=True)
    )
    if answer.elsewhere is not None:
        probabilities["elsewhere"] = answer.elsewhere
    models = pd.DataFrame(
        {"term": list(probabilities), "estimate": list(probabilities.values()), "unit": "probability"}
    )
    return pd.concat([rows for rows in (tested, averaged, models, adjusted) if len(rows)]).assign(
        analysis=design.name, people=design.question.n_people, recordings=design.rows.size
    )
