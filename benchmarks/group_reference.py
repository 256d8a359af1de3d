"""SPM12's group fits of three designs, with the first-level posteriors that they were computed from."""

from pathlib import Path

import numpy as np

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.peb import Peb, fit_peb


class PebReference:
    """One ``peb_<design>.npz``. Sets of parameters go by the file's prefixes, such as ``mg``."""

    def __init__(self, folder: Path, design: str) -> None:
        with np.load(folder / f"peb_{design}.npz") as file:
            self._arrays = dict(file)
        free = self["free_index"]
        names = tuple(self["theta_names"][free].tolist())
        self.design = self["design_matrix"]
        self.prior = Gaussian(names, self["theta_prior_mean"][free], np.diag(self["theta_prior_var"][free]))
        self.posteriors = [
            Gaussian(names, mean[free], covariance)
            for mean, covariance in zip(self["first_level_mean"], self["first_level_cov_free"], strict=True)
        ]

    def __getitem__(self, key: str) -> np.ndarray:
        return self._arrays[key]

    def names(self, chosen: str) -> list[str]:
        return self["theta_names"][self[f"{chosen}_index"]].tolist()

    def fit(self, chosen: str) -> Peb:
        return fit_peb(
            self.prior.marginal(self.names(chosen)),
            self.posteriors,
            self.design,
            [str(column) for column in range(self.design.shape[1])],
            self["first_level_free_energy"].sum(),
        )
