"""Everything about single people. It stays in the user's folder."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.people import FORECAST_YEARS, Placement
from alzmodels.report.adni_sde.fit_figures import band
from alzmodels.report.adni_sde.verdicts import verdicts
from alzmodels.report.adni_sde.wording import TITLE, amount, limits, marker
from alzmodels.report.document import Block, Listing, ParticipantPages, Picture, Section
from alzmodels.report.drawing import BLUE, GREY, VERMILION, finish, house_style
from alzmodels.report.numbers import decimals_for, number, with_interval
from alzmodels.studies.adni_sde.study import NewPeople, Study

_DRAWN, _MOST_PATHS, _MOST_LEFT_OUT = (2, 3), 1500, 5000
_YOUNGEST, _OLDEST, _HORIZON_YEARS = 30, 100, 15
_BOUNDS = {1: ">", -1: "<", 0: ""}


def participant_pages(study: Study | NewPeople) -> ParticipantPages:
    cohort = study.inputs.cohort
    placement = study.placement if isinstance(study, NewPeople) else study.default and study.default.placement
    if placement:
        tables = {"people": placement.people, "visits": placement.visits, "positivity_draws": placement.draws}
        blocks = _placed(study, placement)
    elif isinstance(study, Study) and study.paper:
        tables, blocks = _as_published(study, study.paper.trajectories)
    tables["excluded"] = excluded = cohort.excluded.reindex(columns=["person", "row", "reason"])
    named = {name: table.rename(columns={"person": "participant"}) for name, table in tables.items()}
    return ParticipantPages(
        TITLE,
        study.settings,
        [Section("People", [*_failed_checks(study), *blocks]), Section("Exclusions", [_left_out(excluded)])],
        named,
    )


def _left_out(excluded: pd.DataFrame) -> Block:
    """List each person once for each reason."""
    if excluded.empty:
        return "No row was left out."
    rows = excluded.groupby(["person", "reason"], sort=False, dropna=False)["row"]
    listed = rows.agg(lambda numbers: ", ".join(f"{number:.0f}" for number in numbers.dropna())).reset_index()
    shown = listed.head(_MOST_LEFT_OUT).set_axis(["Participant", "Reason", "Rows in the file"], axis=1)
    cut_short = f": the first {len(shown):,} entries. All are in excluded.csv" * (len(shown) < len(listed))
    return Listing(f"Rows left out{cut_short}", shown)


def _measured(visits: pd.DataFrame) -> pd.Series:
    """Return each person's values as ``31.5 at 70.2; 40 at 72.6``."""
    rows = visits.reindex(columns=["censored", "value", "age"]).itertuples(index=False)
    cells = pd.Series(
        [
            f"{_BOUNDS[side]}{value:.4g}\N{NO-BREAK SPACE}at\N{NO-BREAK SPACE}{age:.1f}"
            for side, value, age in rows
        ]
    )
    return cells.groupby(visits.get("person", pd.Series()).to_numpy(), sort=False).agg("; ".join)


def _unbroken(estimate: str) -> str:
    """Let a narrow column break an estimate before its interval, but not within it."""
    value, _, ends = estimate.partition(" (")
    return value + " (" + ends.replace(" ", "\N{NO-BREAK SPACE}")


def _failed_checks(study: Study | NewPeople) -> list[Block]:
    return [
        f"This run failed the check '{verdict.check}'. {verdict.detail}"
        for verdict in verdicts(study)
        if verdict.status == "fail"
    ]


def _age_at_positivity(person: Any) -> str:
    """Say no more than the data do: the age of someone who shows no rise is only the population's."""
    if np.isnan(person.positivity_age):
        return "not dated"
    ahead = person.positivity_age - person.last_age
    if person.chance_positive < 0.5 and (person.chance_accumulating < 0.9 or ahead > _HORIZON_YEARS):
        return "probably not yet" if person.chance_positive > 0.05 else "not yet, and perhaps never"
    lower, upper = person.positivity_age_lower, person.positivity_age_upper
    if lower < _YOUNGEST:  # on the plateau, the values no longer say how long it has been
        is_past = upper <= person.last_age
        return (
            f"before {max(upper, _YOUNGEST):.0f}; too long ago to date"
            if is_past
            else "too uncertain to date"
        )
    ends = f"{lower:.0f} to {upper:.0f}" if upper < _OLDEST else f"{lower:.0f} or later"
    return "expected at " * (ahead > 0) + _unbroken(f"{person.positivity_age:.0f} ({ends})")


def _chance(chance: float) -> str:
    return (
        ""
        if np.isnan(chance)
        else "over 99%"
        if chance > 0.99
        else "under 1%"
        if chance < 0.01
        else f"{chance:.0%}"
    )


def _placed(study: Study | NewPeople, placement: Placement) -> list[Block]:
    cohort, people = study.inputs.cohort, placement.people
    assay, treated = cohort.assay, people["person"].map(_measured(cohort.treated))
    table = {
        "Participant": people["person"],
        f"Measured ({assay.unit}) at each age": people["person"].map(_measured(cohort.visits))
        + ("; after treatment " + treated.astype("str")).fillna(""),
        "Chance of being positive at the last visit": people["chance_positive"].map(_chance),
        "Age at positivity": [_age_at_positivity(person) for person in people.itertuples()],
    }
    style = decimals_for(assay.threshold / 2 if assay.in_logs else assay.span / 8)
    for years in FORECAST_YEARS:
        table[f"Forecast {years} years on"] = [
            _unbroken(with_interval(row[0], row[1], row[2], style))
            for row in zip(*limits(people, f"forecast_{years}y"), strict=True)
        ]
    blocks: list[Block] = [
        f"Positivity is the stage of the course at which a typical person's {marker(assay)} passes "
        f"{amount(assay.threshold, assay)}. Some people always read higher or lower than is typical, so "
        "values beyond that threshold make it likely but not certain. It is estimated from a person's own "
        "values and from the course that the cohort follows. Forecasts are of a new measurement, that long "
        "after the last. Ranges are 95% intervals. These are for research, not for the care of any person."
    ]
    if treated.notna().any():
        blocks.append(
            "People who were treated are dated from their earlier visits. The model knows no treatment, so "
            "their forecast is their last value, with a range from full clearance to no effect."
        )
    if isinstance(study, Study) and study.default and study.default.timeline.datable:
        blocks.append(_paths(study, placement, study.default.timeline.path))
    return [*blocks, _examples(study, people.sort_values("burden")), Listing("People", pd.DataFrame(table))]


def _as_published(study: Study, visits: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Block]]:
    by_person = visits.groupby("person", sort=False)
    people, last = (
        by_person.agg(visits=("age", "size"), start_amyloid=("fitted", "first")).reset_index(),
        by_person.last(),
    )
    table = {
        "Participant": last.index,
        "Measured (pg/mL) at each age": _measured(study.inputs.cohort.visits),
        "Fitted at the last visit": [
            with_interval(*row) for row in zip(*limits(last, "fitted"), strict=True)
        ],
        "Implied calcium then (mol/L)": (last["implied_calcium_nm"] * 1e-9).map(number),
    }
    note = (
        "The paper's recipe reads each CSF value as amyloid in nM, and starts each patient at the mean of "
        "their values. Calcium is implied, not measured; a resting cell holds about 0.0000001 mol/L. "
        "Ranges are 95% intervals."
    )
    blocks: list[Block] = [
        note,
        _examples(study, people.sort_values("start_amyloid")),
        Listing("Patients", pd.DataFrame(table)),
    ]
    return {"trajectories": visits, "people": people}, blocks


@house_style()
def _paths(study: Study, placement: Placement, path: pd.DataFrame) -> Picture:
    assay, figure, people = study.inputs.cohort.assay, Figure(figsize=(9, 3.6)), placement.people
    by_age, by_time = figure.subplots(1, 2, sharey=True)
    drawn = people.iloc[:: -(-len(people) // _MOST_PATHS)]
    for axis, column, chosen in (
        (by_age, "age", drawn),
        (by_time, "years_positive", drawn.query("chance_accumulating > 0.5")),
    ):
        visits = placement.visits[placement.visits["person"].isin(chosen["person"])]
        ends = np.flatnonzero(visits["person"] != visits["person"].shift())
        axis.plot(
            *np.insert(visits[[column, "value"]].to_numpy(), ends, np.nan, axis=0).T,
            color=GREY,
            lw=0.4,
            alpha=0.7,
        )
        axis.axhline(assay.threshold, color=VERMILION, ls=":")
    band(by_time, path["years"], np.array(limits(path, "level")))
    by_age.set(xlabel="Age (years)", ylabel=f"{assay.name} ({assay.unit})")
    by_time.set(xlabel="Years from positivity", xlim=path["years"].iloc[[0, -1]])
    caption = (
        "Each grey line is one person's values: by age, and then by their estimated years from positivity, "
        "for those who probably accumulate. Blue is the typical course, and the dotted line is the "
        "threshold."
    )
    return finish(figure, "paths", caption, study.settings, draft=True)


@house_style()
def _examples(study: Study | NewPeople, people: pd.DataFrame) -> Picture:
    cohort: Cohort = study.inputs.cohort
    figure, paper = Figure(figsize=(9, 4.2)), study.paper if isinstance(study, Study) else None
    axes = figure.subplots(*_DRAWN, sharey=True).ravel()
    people = people[people.get("visits_after_treatment", 0 * people["visits"]) == 0]
    chosen = people.iloc[np.unique(np.linspace(0, len(people) - 1, min(axes.size, len(people))).astype(int))]
    for axis, (_, person) in zip(axes, chosen.iterrows(), strict=False):
        theirs = cohort.visits["person"] == person["person"]
        for side, symbol in ((0, "o"), (1, "^"), (-1, "v")):
            visits = cohort.visits[theirs & (cohort.visits["censored"] == side)]
            axis.plot(visits["age"], visits["value"], symbol, color="black", ms=3)
        if paper:
            fitted = paper.trajectories[theirs]
            ages, (centre, lower, upper) = fitted["age"], limits(fitted, "fitted")
        else:
            ages = person["last_age"] + np.array(FORECAST_YEARS)
            centre, lower, upper = np.transpose(
                [limits(person, f"forecast_{years}y") for years in FORECAST_YEARS]
            )
        axis.errorbar(ages, centre, [centre - lower, upper - centre], color=BLUE, marker="s", ms=2.5)
        axis.set_title(fill(person["person"], 36))
    for axis in axes[len(chosen) :]:
        axis.remove()
    figure.supxlabel("Age (years)")
    figure.supylabel(f"{cohort.assay.name} ({cohort.assay.unit})")
    shown = "fitted trajectory" if paper else "forecasts"
    caption = f"A few people from across the range: their values (black) and {shown} (blue)."
    if cohort.visits.loc[cohort.visits["person"].isin(chosen["person"]), "censored"].any():
        caption += " A triangle is a value beyond the assay's limit."
    return finish(figure, "people", caption, study.settings, draft=True)
