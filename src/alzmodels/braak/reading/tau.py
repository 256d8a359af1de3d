"""A second regional table, of tau, set beside each amyloid scan."""

from dataclasses import replace

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.features import Features, side_by_side
from alzmodels.braak.reading.tracers import TAU, family_of
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.records import Records


def options_by_family(options: CohortOptions) -> tuple[CohortOptions, CohortOptions]:
    """Return the settings for the amyloid table and for the tau table, each with its tracers and measure."""
    if options.tau is None:
        return options, options
    tracers, (first, joined, second) = options.tracer or (), (options.measure or "").partition("+")
    amyloid = {"tracer": tuple(name for name in tracers if family_of(name) != TAU) or None}
    tau = {"tracer": tuple(name for name in tracers if family_of(name) == TAU) or None}
    return (
        options.model_copy(update=amyloid | {"measure": first or None}),
        options.model_copy(update=tau | {"measure": (second if joined else first) or None}),
    )


def add_tau(tables: Tables, amyloid: Features, scans: Records, tau: Features, usable: pd.Series) -> Features:
    """Give each amyloid scan the features of the nearest ``usable`` one among the tau ``scans``."""
    if amyloid.families or tau.families:
        raise scans.table.error("`data` or `tau` already holds both amyloid and tau. Leave `tau` unset.")
    rows = tau.values.index.to_series().astype(float).where(usable).reindex(scans.table.rows)
    source = Source(scans, str(scans.id_column))
    nearest = tables.for_rows(source, rows)[amyloid.values.index]
    values = tau.values.reindex(nearest).set_axis(nearest.index)
    note = f"each amyloid scan takes its tau {tables.matching(source)}."
    return side_by_side(amyloid, replace(tau, values=values, notes=[note, *tau.notes]))
