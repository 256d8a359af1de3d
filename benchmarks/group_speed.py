"""SPM12's group fit with model averaging, here and under Octave, on the same first-level posteriors.

``ALZMODELS_SPM`` names a checkout of SPM12 (r7771). Without it, or Octave, the peer is not run.
"""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

from alzmodels.dcm.group.averaging import ModelAverage, average_models, crossed_models, search_models
from benchmarks.dcm_reference import reference_folder
from benchmarks.group_reference import PebReference
from benchmarks.timing import Ratio, cpu_seconds

TARGET = 100
# The design, the set of parameters, and how models are averaged.
JOBS = [
    ("crossover", "mg", "search"),
    ("crossover", "mg", "grid"),
    ("covariate", "mg", "search"),
    ("longitudinal", "mg", "search"),
    ("crossover", "t_mg", "search"),
]
_REPEATS = 2  # the first call also pays for Octave's reading of SPM's files
# SPM12's drawing is not timed, and its one compiled call here only deletes a scratch file.
_SILENCED = """spm_unlink spm_figure spm_plot_ci spm_axis clf subplot bar imagesc title xlabel ylabel axis
legend drawnow set gca xlim ylim hold plot"""

_OCTAVE = """
warning('off', 'all'); load job.mat; addpath(spm_folder); spm_get_defaults('cmdline', true);
for s = 1:size(means, 1)
  GCM{s, 1} = struct('M', struct('pE', struct('P', prior_mean(:)), 'pC', prior_covariance), ...
    'Ep', struct('P', means(s, :)'), 'Cp', squeeze(covariances(s, :, :)), 'F', free_energies(s));
end
seconds = inf;
for repeat = 1:repeats
  start = cputime;
  evalc('PEB = spm_dcm_peb(GCM, struct(''X'', design), chosen(:));');
  if isempty(models), evalc('BMA = spm_dcm_peb_bmc(PEB);');
  else, evalc('BMA = spm_dcm_peb_bmc(PEB, models);'); end
  seconds = min(seconds, cputime - start);
end
averaged = full(BMA.Ep(:)); save('-v6', 'result.mat', 'seconds', 'averaged');
"""


def ours(reference: PebReference, chosen: str, averaging: str) -> ModelAverage:
    peb = reference.fit(chosen)
    if averaging == "search":
        return search_models(peb.prior, peb.posterior)
    on = crossed_models(reference["mg_grid_models"] > 0, np.arange(reference.design.shape[1]) == 1)
    return average_models(peb.prior, peb.posterior, on)


def peer(reference: PebReference, chosen: str, averaging: str) -> float | None:
    """Return SPM12's CPU seconds, without Octave's start-up, once its answer is seen to be the same."""
    if "ALZMODELS_SPM" not in os.environ or not shutil.which("octave-cli"):
        return None
    job = {
        "spm_folder": str(Path(os.environ["ALZMODELS_SPM"]).resolve()),
        "prior_mean": reference.prior.mean,
        "prior_covariance": reference.prior.covariance,
        "means": np.array([posterior.mean for posterior in reference.posteriors]),
        "covariances": np.array([posterior.covariance for posterior in reference.posteriors]),
        "free_energies": reference["first_level_free_energy"],
        "design": reference.design,
        "chosen": reference.prior.index(reference.names(chosen)) + 1.0,
        "models": reference["mg_grid_models"] if averaging == "grid" else [],
        "repeats": float(_REPEATS),
    }
    with tempfile.TemporaryDirectory() as folder:
        savemat(Path(folder, "job.mat"), job)
        for name in _SILENCED.split():
            Path(folder, f"{name}.m").write_text(f"function out = {name}(varargin)\nout = [];\nend\n")
        subprocess.run(
            ["octave-cli", "-q", "--no-history", "--eval", _OCTAVE],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        result = loadmat(Path(folder, "result.mat"), squeeze_me=True)
    # SPM12's average is of 1,000 random draws.
    np.testing.assert_allclose(result["averaged"], ours(reference, chosen, averaging).mean, atol=0.01)
    return float(result["seconds"])


def measure() -> list[Ratio]:
    ratios = []
    for design, chosen, averaging in JOBS:
        reference = PebReference(reference_folder(), design)
        name = f"PEB and {averaging} averaging, {design} design, {len(reference.names(chosen))} parameters"
        seconds = cpu_seconds(partial(ours, reference, chosen, averaging), repeats=20)
        ratios.append(
            Ratio(name, seconds, peer(reference, chosen, averaging), TARGET, note="SPM12 under Octave")
        )
    return ratios
