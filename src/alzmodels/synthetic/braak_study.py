"""A synthetic study of the paper's design: 33 people with MCI and 27 controls, in OASIS-3's tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from alzmodels.braak.reading.atlas import MUSE_COMPOSITES, MUSE_REGIONS, MUSE_STAGES
from alzmodels.folders import own_folder
from alzmodels.parallel import task_seed
from alzmodels.synthetic.braak_samples import burden, draw_mmse, draw_regions
from alzmodels.tables import write_csv

PLANTED_REGIONS = ("entorhinal", "fusiform", "precuneus")
R_SQUARED = 0.6
MCI_SHIFT_DVR = 0.25

_REGIONS = [region for regions in MUSE_STAGES.values() for region in regions]
_CONTROL_DVR, _SD_DVR, _SITE_DVR, _DVR_PER_YEAR, _SIDE_SD_DVR = 1.3, 0.16, 0.12, 0.005, 0.02
# After the people who are analysed, one more with MCI for each reason to exclude a scan.
_FLAWS = ("failed scan", "other tracer", "no visit in time", "other cause")


@dataclass(frozen=True)
class Truth:
    """What was planted, as it came out in the people who were drawn.

    ``best_rho`` is the rank correlation that the true function reaches in MCI. ``mci_shift_dvr`` is how far
    MCI's mean DVR lies above the controls', before site and age are added.
    """

    regions: tuple[str, ...]
    r_squared: float
    best_rho: float
    mci_shift_dvr: float


def write_study(folder: Path, seed: int, mci: int = 33, controls: int = 27) -> tuple[dict[str, Path], Truth]:
    """Write the PET, clinical and demographic tables. Return their paths, by setting, and the truth."""
    rng = np.random.default_rng(task_seed(seed, "braak study"))
    count = controls + mci + len(_FLAWS)
    ill, flaw = np.arange(count) >= controls, np.array([""] * (controls + mci) + list(_FLAWS))
    ids = [f"OAS3{9999 - number}" for number in range(count)]  # far above OASIS-3's own numbers
    site, age, day = rng.permutation(count) % 2, rng.normal(73, 7, count), rng.integers(800, 2000, count)
    regions = draw_regions(count, len(_REGIONS), rng)
    harm = burden(regions, [_REGIONS.index(name) for name in PLANTED_REGIONS])
    mmse = np.where(ill, draw_mmse(harm, R_SQUARED, rng), 30 - rng.binomial(4, 0.25, count))
    level = _CONTROL_DVR + MCI_SHIFT_DVR * ill + _SITE_DVR * (site - 0.5) + _DVR_PER_YEAR * (age - 73)
    tracer = np.where(flaw == "other tracer", "AV45", "PIB")
    labels = [
        f"{who}_{kind}_PUPTIMECOURSE_d{when:04}" for who, kind, when in zip(ids, tracer, day, strict=True)
    ]
    pet = pd.DataFrame(
        {
            "PUP_PUPTIMECOURSEDATA ID": labels,
            "tracer": tracer,
            "PET TC QC Status": np.where(flaw == "failed scan", "Failed", "Passed"),
            "site": np.array(["ECAT", "Biograph"])[site],
            **_muse_columns(level[:, None] + _SD_DVR * regions, rng),
        }
    )
    visit = pd.DataFrame(
        {
            "OASISID": ids,
            "days_to_visit": day + np.where(flaw == "no visit in time", 500, rng.integers(-150, 150, count)),
            "MMSE": mmse.astype(int),
            "memory": 0.5 * ill,
            "CDRTOT": 0.5 * ill,
            "dx1": np.select(
                [flaw == "other cause", ill], ["Vascular Demt- primary", "AD Dementia"], "Cognitively normal"
            ),
        }
    )
    at_entry = visit.assign(days_to_visit=0, MMSE=30, memory=0, CDRTOT=0, dx1="Cognitively normal")
    people = {
        "OASISID": ids,
        "GENDER": rng.integers(1, 3, count),
        "AgeatEntry": (age - day / 365.25).round(1),
    }
    tables = {
        "data": ("pet", pet),
        "clinical": ("UDSb4_cdr", pd.concat([at_entry, visit]).sort_values(["OASISID", "days_to_visit"])),
        "demographics": ("demographics", pd.DataFrame(people).assign(EDUC=rng.integers(10, 21, count))),
    }
    paths = {role: folder / f"synthetic_{name}.csv" for role, (name, _) in tables.items()}
    with own_folder(folder, "synthetic_regions") as scratch:
        for role, (_, frame) in tables.items():
            write_csv(frame, scratch / paths[role].name)
    modelled = ill & (flaw == "")
    best_rho = float(spearmanr(-harm[modelled], mmse[modelled]).statistic)
    shift = MCI_SHIFT_DVR + _SD_DVR * (regions[modelled].mean() - regions[~ill].mean())
    return paths, Truth(PLANTED_REGIONS, R_SQUARED, best_rho, shift)


def _muse_columns(dvrs: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Name the regions by MUSE's labels: single regions by side, and composites for both sides at once."""
    labels = {region: (label,) for label, (region, _) in MUSE_COMPOSITES.items()}
    sided = {region: (label, label + 1) for label, region in MUSE_REGIONS.items()}
    columns = {}
    for region, values in zip(_REGIONS, dvrs.T, strict=True):
        lean = rng.normal(0, _SIDE_SD_DVR, len(values)) * (region in sided)
        for label, sign in zip(sided.get(region) or labels[region], (1, -1), strict=False):
            columns[f"MUSE_DVR_{label}"] = (values + sign * lean).round(4)
    return columns
