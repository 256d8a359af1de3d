"""Whole first-level fits beside SPM12's inversion under Octave, and the two integrators beside their limits.

The peer runs when Octave is installed and three variables are set: ``ALZMODELS_SPM`` (a checkout
of SPM12 r7771), ``ALZMODELS_SPM_MODEL`` (the authors' NMDA_blockade repository) and
``ALZMODELS_SPM_TIMER`` (a script that takes those two and a reference file, inverts it, and
prints ``inversion_cpu_seconds`` and ``free_energy``). It takes about seven minutes.
"""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from alzmodels.dcm.data import SensorData, prepare
from alzmodels.dcm.fit import Fit, fit
from alzmodels.dcm.kernels.equations import SparseRows
from alzmodels.dcm.neural import neural_model
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import FIT_STEP_MS
from alzmodels.dcm.timing import SAMPLE_MS
from alzmodels.evoked.head import lead_field
from alzmodels.synthetic.meg_averages import draw_parameters, simulate_averages
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.dcm_reference import Reference, reference_folder
from benchmarks.peak import peak_flops
from benchmarks.real_studies import crossover
from benchmarks.timing import Ratio, cpu_seconds

_PEER_VARIABLES = ("ALZMODELS_SPM_TIMER", "ALZMODELS_SPM", "ALZMODELS_SPM_MODEL")
_N_SAMPLES = 151
# Operations in one step of one source, counting a division or a root as one. An exponential takes 22.
_FLOW_FLOPS = 4 * (2 * 22 + 22) + 22 + 2 * 19 + 12
_STEP_FLOPS = {"default": _FLOW_FLOPS + 4 * (5 + 8 + 9 + 10), "paper": _FLOW_FLOPS + 4 * 7 + 2 * 16**2}


def spm_inversion(path: Path) -> dict[str, float] | None:
    """Return what the peer prints. Its CPU time leaves out Octave's start-up."""
    if not all(name in os.environ for name in _PEER_VARIABLES) or not shutil.which("octave-cli"):
        return None
    command = [sys.executable, *(os.environ[name] for name in _PEER_VARIABLES), str(path)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def whole_fit(data: SensorData, options: DcmOptions) -> Fit:
    return fit(prepare(data, options), options)


def six_source_recordings() -> dict[str, list[SensorData]]:
    options, rng = DcmOptions(network="auditory"), np.random.default_rng(0)
    gain = lead_field(vectorview_info(), options.graph.positions_mm)
    synthetic = [simulate_averages(options, draw_parameters(options, rng), gain, rng) for _ in range(5)]
    return {"synthetic MEG": synthetic, "real EEG": list(crossover("ketamine").recordings[:5])}


def kernel(options: DcmOptions) -> Ratio:
    """Time the simulations behind one set of derivatives: 32 parameter sets a source and condition."""
    model = neural_model(options, 2)
    no_rows = SparseRows(np.zeros(_N_SAMPLES + 1, np.uint32), np.empty(0, np.uint32), np.empty(0))

    def job() -> int:
        runs = model.nudge(np.append(model.prior.mean, [0, 0]), no_rows, 0)
        return sum(np.prod(run.signals.shape[:3]) for run in runs)

    n_steps = job() * _N_SAMPLES * (SAMPLE_MS / FIT_STEP_MS if options.method == "default" else 1)
    limit = n_steps * _STEP_FLOPS[options.method] / peak_flops()
    return Ratio(f"dcm integrator, {options.method}", cpu_seconds(job, repeats=300), None, None, limit)


def measure() -> list[Ratio]:
    path = reference_folder() / "inversion_1.npz"
    reference, default, auditory = Reference(path), DcmOptions(), DcmOptions(network="auditory")
    data = reference.sensor_data
    published = whole_fit(data, reference.options)
    spm = spm_inversion(path)
    peer = spm and spm["inversion_cpu_seconds"]
    reached = f"free energy {published.free_energy:.1f}" + (
        f", SPM12 {spm['free_energy']:.1f}" if spm else ""
    )
    rows = [
        Ratio(
            "dcm paper fit",
            cpu_seconds(partial(whole_fit, data, reference.options), 5),
            peer,
            1000,
            note=reached,
        ),
        Ratio("dcm default fit, two sources", cpu_seconds(partial(whole_fit, data, default), 5), peer, 1000),
    ]
    for kind, recordings in six_source_recordings().items():
        if seconds := [cpu_seconds(partial(whole_fit, recording, auditory)) for recording in recordings]:
            note = f"slowest of {len(seconds)}, median {np.median(seconds):.2g} s; the peer fits two sources"
            rows.append(Ratio(f"dcm default fit, six sources, {kind}", max(seconds), peer, 40, note=note))
    return [*rows, kernel(default), kernel(DcmOptions(method="paper"))]
