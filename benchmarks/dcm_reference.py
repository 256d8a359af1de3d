"""SPM12's first-level reference files, as this project's inputs."""

import os
from pathlib import Path

import numpy as np

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.network import Network
from alzmodels.dcm.options import DcmOptions, Prior
from alzmodels.dcm.parameters import all_names, parameter_table


def reference_folder() -> Path:
    """Return the folder in ``ALZMODELS_SPM_REFERENCE``, or else the small copy among the tests."""
    return Path(os.environ.get("ALZMODELS_SPM_REFERENCE", Path(__file__).parents[1] / "tests/dcm/spm12"))


class Reference:
    """One file. Its network, design, options and priors all come from the file."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self._arrays = dict(file)
        sources = [f"source{number}" for number in range(len(self["net_input"]))]
        # Files without a lead field have no positions, and any will do.
        positions = self._arrays.get(
            "source_pos_mm", [(10 * number + 5, 0, 0) for number in range(len(sources))]
        )
        network = Network(
            sources=dict(zip(sources, np.array(positions).tolist(), strict=True)),
            inputs=[sources[index] for index in np.flatnonzero(self["net_input"])],
            **{
                kind: [
                    f"{sources[origin]} -> {sources[target]}"
                    for target, origin in np.argwhere(self[f"net_{kind}"])
                ]
                for kind in ("forward", "backward", "lateral", "modulated")
            },
        )
        self.names = all_names(network)
        present = parameter_table(DcmOptions(network=network)).names
        priors = zip(self.names, self["theta_prior_mean"], self["theta_prior_var"], strict=True)
        self.options = DcmOptions(
            method="paper",
            network=network,
            design=self["design"][:, None].tolist(),
            priors={
                name: Prior(mean=mean, sd=variance**0.5) for name, mean, variance in priors if name in present
            },
            dipole_location=bool(self._arrays.get("opt_location")),
            dipole_symmetry=bool(self._arrays.get("opt_symmetry")),
            window_ms=float(self._arrays.get("times_ms", [300])[-1]),
        )

    def __getitem__(self, key: str) -> np.ndarray:
        return self._arrays[key]

    @property
    def sensor_data(self) -> SensorData:
        if not self["opt_hanning"]:
            raise ValueError("method=paper always tapers, and this reference was computed without the taper.")
        conditions = tuple(f"condition {number}" for number in range(len(self["design"])))
        return SensorData(
            self["sensor_data"], self["times_ms"], conditions, self["leadfield"], self["leadfield_grad"]
        )
