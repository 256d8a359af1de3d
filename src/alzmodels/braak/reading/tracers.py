"""PET tracers: their names, what they bind, and which each scan used."""

import re

import pandas as pd

from alzmodels.cohorts.layouts import SESSION_LABELS
from alzmodels.cohorts.records import Records
from alzmodels.tables import name_key

AMYLOID, TAU = "amyloid", "tau"
TRACER_COLUMNS = ("tracer", "pet_tracer", "tracer_name", "radiotracer", "ligand", "radiopharmaceutical")

# FBP is not among the spellings, because in a column's name it is PUP's binding potential.
_SPELLINGS = {
    AMYLOID: {
        "PIB": "pib", "AV45": "av45 florbetapir", "FBB": "fbb florbetaben",
        "FLUTEMETAMOL": "flutemetamol fmm", "NAV4694": "nav4694 azd4694",
    },
    TAU: {
        "AV1451": "av1451 ftp flortaucipir", "MK6240": "mk6240", "PI2620": "pi2620", "RO948": "ro948",
        "GTP1": "gtp1",
    },
}  # fmt: skip
TRACERS = {
    spelling: tracer
    for tracers in _SPELLINGS.values()
    for tracer, spellings in tracers.items()
    for spelling in spellings.split()
}
FAMILIES = {
    **{"amyloid": AMYLOID, "amy": AMYLOID, "abeta": AMYLOID, "ab": AMYLOID, "tau": TAU},
    **{spelling: AMYLOID if tracer in _SPELLINGS[AMYLOID] else TAU for spelling, tracer in TRACERS.items()},
}
"""What is measured, by each word that can say so in a column's name."""


def tracer_name(name: str) -> str:
    key = re.sub("^(18f|11c|f18|c11)", "", name_key(name))
    return (TRACERS | {"fbp": "AV45"}).get(key, name.upper())


def family_of(tracer: str) -> str | None:
    return FAMILIES.get(tracer_name(tracer).lower())


def read_tracers(scans: Records) -> pd.Series | None:
    if column := scans.table.find(*TRACER_COLUMNS):
        names = scans.table.text(column)
    elif scans.is_oasis and (column := scans.table.find(*SESSION_LABELS) or scans.id_column):
        names = scans.table.text(column).str.extract(r"(?i)_([a-z0-9]+)_puptimecourse", expand=False)
    else:
        return None
    known = {name: tracer_name(name) for name in names.dropna().unique()}
    return names.map(known).astype("str") if known else None
