"""Decline as an outcome: each person's yearly change in the score, from a scan onward."""

from dataclasses import replace

import pandas as pd

from alzmodels.braak.reading.scans import Scans, exclude

MIN_FOLLOW_UP_YEARS = 0.75
"""Over a shorter time, a slope is mostly the test's own noise. An early yearly visit still counts."""

_DAYS_PER_YEAR = 365.25


def with_decline(scans: Scans) -> Scans:
    """Replace each scan's outcome by the least-squares slope of its person's scores, where that is asked for.

    The slope runs from the visit nearest the scan, within ``window_days``, through every later one.
    """
    if scans.follow_up is None:
        return scans
    records = scans.records
    visits = (
        records[["person", "years"]]
        .reset_index(names="row")
        .merge(scans.follow_up.dropna(), on="person", suffixes=("_at_scan", ""))
    )
    visits["since"] = visits["years"] - visits["years_at_scan"]
    visits = visits[visits["since"] >= -scans.options.window_days / _DAYS_PER_YEAR].sort_values("since")
    nearest = visits["since"].abs().groupby(visits["row"]).transform("idxmin")
    visits = visits[visits["since"] >= visits["since"][nearest].to_numpy()]
    by_scan = visits.groupby("row")
    time = visits["since"] - by_scan["since"].transform("mean")
    slopes = (time * visits["target"]).groupby(visits["row"]).sum() / (time**2).groupby(visits["row"]).sum()
    followed = by_scan["since"].max() - by_scan["since"].min() >= MIN_FOLLOW_UP_YEARS
    return replace(
        scans,
        records=records.assign(target=slopes[followed]),
        target=f"yearly change in {scans.target}",
        matched=f"from visits over at least {MIN_FOLLOW_UP_YEARS * 12:.0f} months, starting at the scan",
        follow_up=None,
    )


def first_scans_only(scans: Scans, excluded: pd.Series, modelled: pd.Series) -> pd.Series:
    """Exclude each person's later scans, whose follow-up is only a part of the first's."""
    kept = (
        scans.records[excluded.eq("")].assign(other=~modelled).sort_values(["other", "years"], kind="stable")
    )
    return exclude(
        excluded, {"decline is measured from another of the person's scans": kept["person"].duplicated()}
    )
