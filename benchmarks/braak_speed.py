"""The paper's whole study, and its two kernels, beside plain GridSearchCV, Keras and lime."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from alzmodels.braak.evaluation.validation import Fold
from alzmodels.braak.learning import training
from alzmodels.braak.learning.models import TrainingRows
from alzmodels.braak.learning.network import weight_shapes
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, compile_search, fit_svr
from alzmodels.braak.learning.svr_path import path_errors
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.cohort import form_cohort
from alzmodels.braak.reading.scans import read_scans
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.studies.braak_ml.steps import locate_tables
from alzmodels.synthetic.braak_samples import draw_sample
from benchmarks import braak_plain
from benchmarks.peak import peak_flops
from benchmarks.timing import Ratio, cpu_seconds

_WHOLE_STUDY = """
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.studies.braak_ml.study import run_study
run_study(BraakMlSettings(method="paper"))
"""
_KERAS_FITS = 12
_SOLVER_FLOPS_PER_ROW = 14  # one step's gradient update, two searches and gain, with each maximum as one


def measure() -> list[Ratio]:
    settings = BraakMlSettings(method="paper")
    with TemporaryDirectory() as folder:
        sample = form_cohort(
            read_scans(locate_tables(settings, None, None, None, None, Path(folder)).options)
        ).sample
    compile_search()
    whole = cpu_seconds(partial(subprocess.run, [sys.executable, "-c", _WHOLE_STUDY], check=True))
    prepared = {name: Fold(name, 0).prepare(sample, settings) for name in sample.sets}
    folds = [rows for rows, _, _ in prepared.values()]
    rows, features, test = prepared[ALL]
    recipe = _recipe_kernel(rows)  # first, because it sets TensorFlow to one thread

    searches = [(fold.features, fold.target, fold.held_out, FULL_GRID) for fold in folds]
    our_search, plain_search = (
        sum(cpu_seconds(partial(search, *arguments)) for arguments in searches)
        for search in (fit_svr, braak_plain.search_svr)
    )
    model = braak_plain.fit_network(rows, 0.01, seed=0)  # not timed: it pays for Keras's start
    plain_lime = cpu_seconds(partial(braak_plain.explain_fold, model, rows, features[test])) / test.sum()
    rates = np.linspace(training.PAPER_RATES[0], training.PAPER_RATES[-1], _KERAS_FITS)
    fits = [partial(braak_plain.fit_network, folds[n % len(folds)], rate, n) for n, rate in enumerate(rates)]
    plain_fit = float(np.mean([cpu_seconds(fit) for fit in fits]))

    networks = settings.folds * (len(folds) * len(training.PAPER_RATES) + settings.lime_repeats - 1)
    explanations = settings.lime_repeats * len(sample.target)
    plain = settings.folds * plain_search + networks * plain_fit + explanations * plain_lime
    note = (
        "ours is a whole fresh process, with imports, XLA and the default method too; the peer is scaled "
        f"from one fold of each set's grid, {_KERAS_FITS} Keras fits of {networks:,} at {plain_fit:.2f} s "
        f"each, and {test.sum()} explanations of {explanations}"
    )
    return [
        Ratio("braak_ml: the paper's whole study", whole, plain, 150, note=note),
        Ratio("braak_ml: full SVR grid, one fold of four sets", our_search, plain_search, None),
        recipe,
        _solver_kernel(),
    ]


def _recipe_kernel(rows: TrainingRows) -> Ratio:
    rates, rng = np.full(training.ENSEMBLE_SIZE, training.RECIPE_RATE), np.random.default_rng(0)
    train = partial(
        training.train_by_recipe, rows.features, rows.standard_target, rates, rows.held_out, rows.inputs, rng
    )
    weights = sum(height * width for height, width in weight_shapes(rows.inputs))
    # Forward and backward cost six operations per weight and row, and Adam twelve per weight.
    flops = len(rates) * training.RECIPE_MIN_STEPS * weights * (6 * training.RECIPE_BATCH + 12)
    seconds = cpu_seconds(train, repeats=5)
    return Ratio("braak_ml: five networks by the recipe", seconds, None, None, flops / peak_flops(np.float32))


def _solver_kernel() -> Ratio:
    sample = draw_sample(1500, seed=0, regions=72)
    rows, _, _ = Fold(ALL, 0).prepare(sample, BraakMlSettings())
    kernel = rbf_kernel(rows.features, gamma=2.0**-8).astype(np.float32)
    path = partial(path_errors, kernel, rows.standard_target, rows.held_out, PRUNED_GRID.costs, 0.25, 3)
    flops = path()[1] * len(kernel) * _SOLVER_FLOPS_PER_ROW
    return Ratio(
        "braak_ml: one SVR path, 1,500 people", cpu_seconds(path, 3), None, None, flops / peak_flops()
    )
