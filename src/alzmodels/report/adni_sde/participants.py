"""Everything about single people. It stays in the user's folder."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzmodels.amyloid_calcium.people import FORECAST_YEARS
from alzmodels.report.adni_sde.wording import TITLE, limits
from alzmodels.report.document import Block, Listing, ParticipantPages, Picture, Section
from alzmodels.report.drawing import BLUE, finish, house_style
from alzmodels.report.numbers import with_interval
from alzmodels.studies.adni_sde.study import Study

_LISTED, _DRAWN = 2000, (3, 4)


def participant_pages(study: Study) -> ParticipantPages:
    cohort, tables = study.inputs.cohort, {}
    blocks: list[Block] = []
    if study.default:
        people = tables["people"] = study.default.people
        blocks = [
            "Ranges are 95% intervals. The place on the curve is 0% in health and 100% on the plateau, at "
            "the last visit. Calcium is implied by the model, and was not measured. These are for "
            "research, not for the care of any person.",
            _examples(study, people),
            _listing("People", people, "people", _describe(people.head(_LISTED), cohort.assay.unit)),
        ]
    elif study.paper:
        visits = tables["trajectories"] = study.paper.trajectories
        people = tables["people"] = (
            visits.groupby("person", sort=False)
            .agg(visits=("age", "size"), start_amyloid=("fitted", "first"))
            .reset_index()
        )
        blocks = [
            _examples(study, people),
            _listing("Fitted trajectories", visits, "trajectories", visits.head(_LISTED)),
        ]
    tables["excluded"] = excluded = cohort.excluded.reindex(columns=["person", "row", "reason"])
    left_out = (
        _listing("Rows left out", excluded, "excluded", excluded.head(_LISTED))
        if len(excluded)
        else "No row was left out."
    )
    named = {name: table.rename(columns={"person": "participant"}) for name, table in tables.items()}
    return ParticipantPages(
        TITLE, study.settings, [Section("People", blocks), Section("Exclusions", [left_out])], named
    )


def _listing(caption: str, whole: pd.DataFrame, name: str, shown: pd.DataFrame) -> Listing:
    rest = f": the first {len(shown):,}. All are in {name}.csv" * (len(shown) < len(whole))
    return Listing(caption + rest, shown.rename(columns={"person": "Participant"}))


def _describe(people: pd.DataFrame, unit: str) -> pd.DataFrame:
    labels = {
        "positivity_age": "Age at positivity",
        "burden": "Place on the curve",
        "implied_calcium_fold": "Model-implied calcium (fold)",
    } | {f"forecast_{years}y": f"In {years} years ({unit})" for years in FORECAST_YEARS}
    table = pd.DataFrame(
        {"person": people["person"], "Visits": people["visits"], "Last age": people["last_age"]}
    )
    for name, label in labels.items():
        style = ".0%" if name == "burden" else None
        table[label] = [with_interval(*row, style=style) for row in zip(*limits(people, name), strict=True)]
    return table


@house_style()
def _examples(study: Study, people: pd.DataFrame) -> Picture:
    cohort, figure = study.inputs.cohort, Figure(figsize=(9, 5))
    axes = figure.subplots(*_DRAWN, sharey=True).ravel()
    ordered = people[people["visits"] > 1].sort_values("burden" if study.default else "start_amyloid")
    chosen = ordered.iloc[np.unique(np.linspace(0, len(ordered) - 1, axes.size).astype(int))]
    for axis, (_, person) in zip(axes, chosen.iterrows(), strict=False):
        theirs = cohort.visits["person"] == person["person"]
        for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
            visits = cohort.visits[theirs & (cohort.visits["censored"] == side)]
            axis.plot(visits["age"], visits["value"], marker, color="black", ms=3)
        if study.paper:
            fitted = study.paper.trajectories[theirs]
            ages, (centre, lower, upper) = fitted["age"], limits(fitted, "fitted")
        else:
            ages = person["last_age"] + np.array(FORECAST_YEARS)
            centre, lower, upper = np.transpose(
                [limits(person, f"forecast_{years}y") for years in FORECAST_YEARS]
            )
        axis.errorbar(ages, centre, [centre - lower, upper - centre], color=BLUE, marker="s", ms=2.5)
        axis.set_title(person["person"][:30])
    for axis in axes[len(chosen) :]:
        axis.remove()
    figure.supxlabel("Age (years)")
    figure.supylabel(f"{cohort.assay.name} ({cohort.assay.unit})")
    shown = "forecasts" if study.default else "fitted trajectory"
    caption = (
        f"People from across the range: their values (black; triangles are censored) and {shown} (blue)."
    )
    return finish(figure, "people", caption, study.settings, draft=True)
