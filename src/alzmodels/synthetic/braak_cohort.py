"""Amyloid PET as it looks in life, with known truth. None of the analysis's models is true of it.

Burden is bimodal, regions correlate at about 0.9 (less in the medial temporal lobe), the MMSE is skewed
and has a ceiling, and site, age, APOE and diagnosis go together. It is not calibrated on real PET.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

_LOBES = {
    "medial": "entorhinal hippocampus amygdala parahippocampal temporalpole",
    "temporal": (
        "fusiform middletemporal inferiortemporal superiortemporal bankssts transversetemporal insula"
    ),
    "cingulate": (
        "caudalanteriorcingulate rostralanteriorcingulate posteriorcingulate isthmuscingulate precuneus"
    ),
    "frontal": "superiorfrontal lateralorbitofrontal medialorbitofrontal frontalpole caudalmiddlefrontal "
    "rostralmiddlefrontal parsopercularis parsorbitalis parstriangularis",
    "parietal": "supramarginal inferiorparietal superiorparietal postcentral precentral paracentral",
    "occipital": "lingual lateraloccipital pericalcarine cuneus",
}
REGIONS = [region for names in _LOBES.values() for region in names.split()]
COLUMNS = [f"CTX_{region.upper()}_SUVR" for region in REGIONS]
PLANTED_COUNTS = {"one": 1, "three": 3, "five": 5}

_LOBE = np.repeat(np.arange(len(_LOBES)), [len(names.split()) for names in _LOBES.values()])
_SUVR_PER_BURDEN = np.array([0.25, 0.5, 0.7, 0.62, 0.52, 0.4])[_LOBE]  # a burden of one is 100 centiloids
_NEOCORTEX = [region for region, lobe in zip(REGIONS, _LOBE, strict=True) if lobe]

Signal = Literal["none", "global", "latent", "one", "three", "five"]


@dataclass(frozen=True)
class Planted:
    """The regions that drive cognition, each person's cognition before it is scored, and their true SUVRs."""

    regions: list[str]
    cognition: np.ndarray
    suvrs: np.ndarray


def draw_cohort(
    signal: Signal = "three",
    people: int = 300,
    seed: int = 0,
    *,
    strength: float = 0.35,
    mci_share: float = 1.0,
    mci_shift: float = 0.0,
    site_mci: Sequence[float] = (0, 0, 0, 0),
    age_gap: float = 0.0,
    site_sd: float = 0.05,
    site_gain_sd: float = 0.0,
) -> tuple[pd.DataFrame, Planted]:
    """Draw one scan for each person.

    Parameters
    ----------
    signal
        What the MMSE follows besides age, site and diagnosis: nothing, the plain mean of all regions, the
        unobserved burden, or that many regions with equal weights.
    strength
        PET's share of the variance of cognition.
    mci_shift
        How far every SUVR lies higher in MCI than in a control of the same site and age.
    site_mci, age_gap
        What is added to each site's chance of MCI, and to the age of those who have it.
    """
    design, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, people])
    sites, normal = len(site_mci), rng.standard_normal
    offset, gain = design.normal(0, site_sd, sites), np.exp(design.normal(0, site_gain_sd, sites))
    site_score, site_age = design.normal(0, 0.25, sites), design.normal(0, 2.5, sites)
    planted = design.choice(_NEOCORTEX, PLANTED_COUNTS.get(signal, 0), replace=False).tolist()

    site = rng.integers(sites, size=people)
    mci = rng.random(people) < mci_share + np.array(site_mci)[site]
    older = site_age[site] + 6.5 * normal(people) + age_gap * mci
    age, e4 = 72 + older, rng.binomial(2, 0.25, people)
    positive = rng.random(people) < expit(1.3 * e4 + 0.05 * older - 0.9)
    burden = np.where(positive, rng.gamma(7, 0.12, people), rng.normal(0.02, 0.08, people))[:, None]
    spread = 0.035 * normal((people, len(_LOBES)))[:, _LOBE] + 0.035 * normal((people, len(REGIONS)))
    true = 1.05 + burden * _SUVR_PER_BURDEN + spread * (1 + burden.clip(0)) + mci_shift * mci[:, None]
    seen = measure(1 + (true - 1) * gain[site, None] + offset[site, None], rng)

    driving = [REGIONS.index(region) for region in planted or REGIONS]
    driver = burden[:, 0] if signal == "latent" else true[:, driving].mean(axis=1)
    share = 0.0 if signal == "none" else strength
    cognition = np.sqrt(1 - share) * normal(people) - np.sqrt(share) * (driver - driver.mean()) / driver.std()
    cognition += site_score[site] - 0.035 * (age - 72)
    errors = rng.binomial(30, expit(0.8 * mci - 0.8 * cognition - 3.3))
    table = pd.DataFrame(
        {
            "subject": [f"S{seed}x{people}x{number:05d}" for number in range(people)],
            "site": np.array(list(ascii_uppercase))[site],
            "age": age.round(1),
            "sex": rng.choice(["F", "M"], people),
            "APOE4": e4,
            "diagnosis": np.where(mci, "MCI", "CN"),
            "MMSE": 30 - errors,
        }
    )
    return table.join(pd.DataFrame(seen.round(4), columns=COLUMNS)), Planted(planted, cognition, true)


def measure(suvrs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Scan people once: an error in the reference region scales every value, and each has its own noise."""
    reference = np.exp(0.025 * rng.standard_normal((len(suvrs), 1)))
    return suvrs * reference + 0.015 * rng.standard_normal(suvrs.shape)
