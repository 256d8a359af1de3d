"""The cohorts on which `braak_ml` is judged: realistic simulated PET, and a real FreeSurfer table.

The real table is PCNtoolkit's cortical thickness from six OpenNeuro sites, in ``ALZMODELS_SHARED_DATA``.
Its scans, sites, ages and sexes are real. The outcome, and any diagnosis, are planted.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.braak.preparation.cohort import Cohort, form_cohort
from alzmodels.braak.preparation.sample import Sample
from alzmodels.braak.reading.atlas import BERKELEY_STAGES
from alzmodels.braak.reading.scans import read_scans
from alzmodels.synthetic.braak_cohort import PLANTED_COUNTS, draw_cohort
from benchmarks import shared_data
from benchmarks.resume import resumable

SOURCES = ("realistic", "freesurfer")
_TABLE = "regional/openneuro_multisite/OpenNeuroTransfer_ct_te.csv"


@cache
def freesurfer_table() -> pd.DataFrame:
    """Return each person's first row, with the 148 Destrieux regions' thickness."""
    table = pd.read_csv(shared_data(_TABLE)).drop_duplicates("sub_id")
    regions = table.filter(regex=r"^[lr]h_(?!Mean).*_thickness$")
    people = table[["sub_id", "site", "age", "sex"]].rename(columns={"sub_id": "subject"})
    return people.join(regions.loc[:, regions.gt(0).any()]).reset_index(drop=True).copy()  # in one block


def plant_in_freesurfer(
    signal: str, seed: int, strength: float = 0.35
) -> tuple[pd.DataFrame, list[str], np.ndarray]:
    """Return the real table with an MMSE that follows thickness, site and age; the regions; and cognition."""
    table, rng = freesurfer_table(), np.random.default_rng([seed, 2])
    regions = table.filter(like="thickness")
    planted = rng.choice(regions.columns, PLANTED_COUNTS.get(signal, 0), replace=False).tolist()
    driver, share = regions[planted or regions.columns].mean(axis=1), strength * (signal != "none")
    cognition = np.sqrt(share) * _standard(driver) + np.sqrt(1 - share) * rng.standard_normal(len(table))
    site = pd.factorize(table["site"])[0]
    cognition += rng.normal(0, 0.25, site.max() + 1)[site] - 0.25 * _standard(table["age"])
    return table.assign(MMSE=30 - rng.binomial(30, expit(-2.5 - 0.8 * cognition))), planted, cognition


def _standard(values: pd.Series) -> np.ndarray:
    return ((values - values.mean()) / values.std()).to_numpy()


def draw(source: str, signal: Any, people: int, seed: int) -> tuple[pd.DataFrame, list[str], np.ndarray]:
    """Return a table, its planted regions and its people's cognition. The real table has its own size."""
    if source == "freesurfer":
        return plant_in_freesurfer(signal, seed)
    table, planted = draw_cohort(signal, people, seed)
    return table, planted.regions, planted.cognition


def as_sample(table: pd.DataFrame, target: str = "MMSE") -> Sample:
    """Return what the reader makes of a table of one group, without the cost of a file."""
    values = table.filter(regex="_SUVR$|_thickness$")
    names = [
        name.removeprefix("CTX_").removesuffix("_SUVR").lower() if "SUVR" in name else name for name in values
    ]
    stages = {stage: np.flatnonzero(np.isin(names, members)) for stage, members in BERKELEY_STAGES.items()}
    return Sample(
        values.to_numpy(),
        table[target].to_numpy(float),
        np.arange(len(table)),
        table[["site", "age", "sex"]].astype({"sex": str}),
        tuple(names),
        {stage: columns for stage, columns in stages.items() if len(columns)} | {ALL: np.arange(len(names))},
        site=table["site"].to_numpy(str),
        weights=np.ones(len(names)),
    )


def read(table: pd.DataFrame, **settings: Any) -> Cohort:
    """Pass a table through a file and the real reader, as a user's would go."""
    if any("thickness" in name for name in table):
        settings = {"features": "thickness"} | settings
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "regions.csv", index=False)
        return form_cohort(read_scans(CohortOptions(data=path, **settings)))


def run_designs(
    name: str,
    about: str | None,
    replicate: Callable[..., dict[str, Any]],
    designs: Iterable[str],
    studies: int,
    people: int,
) -> None:
    """Parse the command line, and print the means of ``replicate(source, design, people, seed)``."""
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=about)
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("--designs", nargs="+", choices=list(designs), default=list(designs))
    parser.add_argument("--studies", type=int, default=studies)
    parser.add_argument("--people", type=int, default=people, help="of the realistic cohort")
    parser.add_argument("--first-seed", type=int, default=2000)
    given = parser.parse_args()
    seeds, size = (
        range(given.first_seed, given.first_seed + given.studies),
        given.people * (given.source == "realistic"),
    )
    summary = {}
    for design in given.designs:
        study = partial(replicate, given.source, design, given.people)
        rows = resumable(f"{name}_{given.source}_{design}_{size}", study, seeds).astype(float)
        summary[design] = rows.mean().map("{:.4f}".format) + rows.sem().map(" ({:.4f})".format)
    print(f"{given.source}, means (SE) of {given.studies} studies\n{pd.DataFrame(summary).to_string()}")
