"""The CPU seconds of each kind of input and option, step by step.

python -m benchmarks.features [--size large] [--kedro] [case ...]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import numpy as np
import pandas as pd

from alzmodels.configuration import validate
from alzmodels.report.pages import write_participant_pages, write_report
from alzmodels.runtime.process import collect_garbage_seldom
from alzmodels.studies.adni_sde import fit_cohort, realistic_cohort
from alzmodels.studies.braak_ml import BraakMlSettings, run_study
from alzmodels.synthetic.amyloid_realistic import SCENARIOS, realistic_table
from alzmodels.synthetic.braak_cohort import COLUMNS, REGIONS, draw_cohort
from benchmarks import lab_files
from benchmarks.commands import time_run
from benchmarks.evoked_cleaning import plant
from benchmarks.timing import cpu_seconds

Settings = dict[str, Any]
_SEED = 77


def cohort(scenario: str, folder: Path, people: int, **settings: Any) -> Settings:
    table = realistic_table(replace(SCENARIOS[scenario], people=people), _SEED)[0]
    table.to_csv(folder / "visits.csv", index=False)
    return {"data": folder / "visits.csv", "covariates": "FEMALE", **settings}


def placed(folder: Path, people: int) -> Settings:
    fit_cohort(realistic_cohort("clinic", _SEED, people=300)[0]).save(folder / "fit")
    return cohort("clinic", folder, people, model=folder / "fit")


def regional(folder: Path, people: int, sites: int = 4, **settings: Any) -> Settings:
    table = draw_cohort("one", people, _SEED, mci_share=0.7)[0]
    table["site"] += (np.arange(people) % (sites // 4)).astype(str)
    table.to_csv(folder / "pet.csv", index=False)
    return {"data": folder / "pet.csv", **settings}


def decline(folder: Path, people: int) -> Settings:
    """Two scans and eight clinic visits each, in two tables."""
    table, rng = draw_cohort("one", people, _SEED)[0], np.random.default_rng(_SEED)
    scans = pd.concat(table[["subject", *COLUMNS]].assign(date=f"{year}-03-01") for year in (2012, 2014))
    scans[COLUMNS] += rng.normal(0, 0.02, (len(scans), len(COLUMNS)))
    visits = pd.concat(
        table.drop(columns=COLUMNS).assign(
            date=f"{2012 + year}-02-01",
            age=table["age"] + year,
            MMSE=(table["MMSE"] - rng.poisson(0.5 * year, people)).clip(0),
        )
        for year in range(8)
    )
    scans.to_csv(folder / "pet.csv", index=False)
    visits.to_csv(folder / "visits.csv", index=False)
    return {"data": folder / "pet.csv", "clinical": folder / "visits.csv", "outcome": "decline"}


def long_table(folder: Path, people: int) -> Settings:
    table = draw_cohort("one", people, _SEED)[0].rename(columns=dict(zip(COLUMNS, REGIONS, strict=True)))
    long = table.melt(list(table.columns.drop(REGIONS)), var_name="region", value_name="SUVR")
    long.to_csv(folder / "pet.csv", index=False)
    return {"data": folder / "pet.csv"}


def petsurfer(folder: Path, people: int) -> Settings:
    table = draw_cohort("one", people, _SEED)[0]
    for person, values in zip(table["subject"], table[COLUMNS].to_numpy(), strict=True):
        lines = [
            f"9 1006 ctx-{side}-{region} cortex 300 174.1 {value} 0.12\n"
            for side in ("lh", "rh")
            for region, value in zip(REGIONS, values, strict=True)
        ]
        (own := folder / "pet" / person).mkdir(parents=True)
        (own / "gtm.stats.dat").write_text("".join(lines))
    table.drop(columns=COLUMNS).to_csv(folder / "visits.csv", index=False)
    return {"data": folder / "pet", "clinical": folder / "visits.csv"}


def curves(folder: Path, people: int) -> Settings:
    table, starts = draw_cohort("one", people, _SEED)[0], np.arange(0, 3600, 120)
    reference = 1000 * np.exp(-starts / 3000)
    frames = table.loc[table.index.repeat(len(starts))].reset_index(drop=True)
    values = (
        frames[COLUMNS]
        .set_axis(REGIONS, axis=1)
        .assign(cerebellum=1.0)
        .mul(np.tile(reference, people), axis=0)
    )
    times = {"frame_start": np.tile(starts, people), "frame_end": np.tile(starts + 120, people)}
    values.round(2).assign(subject=frames["subject"], **times).to_csv(folder / "pet.csv", index=False)
    table.drop(columns=COLUMNS).to_csv(folder / "visits.csv", index=False)
    return {"data": folder / "pet.csv", "clinical": folder / "visits.csv"}


def with_tau(folder: Path, people: int) -> Settings:
    """Two dated tables, as in ADNI."""
    table, rng = draw_cohort("one", people, _SEED)[0].assign(date="2016-03-01"), np.random.default_rng(_SEED)
    tau = table[COLUMNS] * rng.lognormal(0, 0.1, (people, len(COLUMNS)))
    table.to_csv(folder / "pet.csv", index=False)
    tau.assign(subject=table["subject"], date="2016-04-01").to_csv(folder / "tau.csv", index=False)
    return {"data": folder / "pet.csv", "tau": folder / "tau.csv"}


def new_people(folder: Path, people: int) -> Settings:
    trained = run_study(BraakMlSettings(**regional(folder, 300), folds=3, lime_repeats=1))
    trained.final_model().save(folder / "model")
    return regional(folder, people, model=folder / "model")


def recordings(write: Callable[..., Path], folder: Path, count: int, tones: int) -> Settings:
    """Three parallel arms with ages, on the 12 electrodes of the synthetic oddball."""
    rng, rows = np.random.default_rng(_SEED), []
    for person in range(count):
        file = write(lab_files.oddball(rng, tones=tones, noise_uv=2).marked(), folder / f"p{person}")
        drug = ("placebo", "low", "high")[person % 3]
        rows.append({"participant": person, "drug": drug, "age": rng.normal(70, 6), "file": file})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return {"data": folder / "manifest.csv", "network": "parietal", "reference_levels": {"drug": "placebo"}}


def unfiltered_meg(folder: Path, seconds: int) -> Settings:
    """One run of 306 channels at 1 kHz that has not been through MaxFilter."""
    plant(_SEED, seconds, 1000.0, ("grad", "mag")).raw.save(folder / "meg_raw.fif")
    return {"data": folder / "meg_raw.fif", "network": "parietal", "raw": {"maxwell": {"apply": True}}}


def _files(
    write: Callable[..., Path], **options: Any
) -> tuple[str, Callable[..., Settings], tuple[int, int]]:
    """One recording of 100 or of 4,000 tones."""
    writer = partial(write, **options)
    return "meg_dcm", lambda folder, tones: recordings(writer, folder, 1, tones), (100, 4000)


_COHORT, _PEOPLE = (60, 10_000), (80, 2000)
_AVERAGES = partial(lab_files.write_fif_trials, form="averages")
CASES = {
    "pet": ("adni_sde", partial(cohort, "clinic"), _COHORT),
    "treated": ("adni_sde", partial(cohort, "treated"), _COHORT),
    "screened": ("adni_sde", partial(cohort, "a4"), (420, 70_000)),  # one in seven passes
    "csf_outliers": ("adni_sde", partial(cohort, "csf_outliers"), _COHORT),
    "plasma": ("adni_sde", partial(cohort, "plasma", threshold=SCENARIOS["plasma"].threshold), _COHORT),
    "placed": ("adni_sde", placed, _COHORT),
    "score": ("braak_ml", regional, _PEOPLE),
    "diagnosis": ("braak_ml", partial(regional, target="diagnosis"), _PEOPLE),
    "combat_60_sites": ("braak_ml", partial(regional, sites=60, harmonisation="combat"), (300, 2000)),
    "decline": ("braak_ml", decline, _PEOPLE),
    "long_table": ("braak_ml", long_table, _PEOPLE),
    "petsurfer": ("braak_ml", petsurfer, _PEOPLE),
    "curves": ("braak_ml", curves, _PEOPLE),
    "tau": ("braak_ml", with_tau, _PEOPLE),
    "permutations": ("braak_ml", partial(regional, permutations=19), (80, 300)),
    "rate_search": ("braak_ml", partial(regional, rate_search=True), (80, 300)),
    "new_people": ("braak_ml", new_people, (80, 10_000)),
    "averages": ("meg_dcm", partial(recordings, _AVERAGES, tones=30), (15, 300)),
    "raw_study": ("meg_dcm", partial(recordings, lab_files.write_brainvision, tones=200), (6, 60)),
    "maxwell": ("meg_dcm", unfiltered_meg, (40, 300)),
    "fif": _files(lab_files.write_fif),
    "bdf": _files(lab_files.write_edf, suffix=".bdf"),
    "bids": _files(lab_files.write_bids),
    "eeglab": _files(lab_files.write_eeglab),
    "eeglab_epochs": _files(lab_files.write_eeglab_epochs),
    "fieldtrip_v7.3": _files(lab_files.write_fieldtrip, form="epochs", v73=True),
    "spm": _files(lab_files.write_spm),
}
_FIRST = {
    "adni_sde": partial(cohort, "clinic", people=100),
    "braak_ml": partial(regional, people=80),
    "meg_dcm": partial(CASES["raw_study"][1], count=6),
}


def time_steps(pipeline: str, chosen: Settings, folder: Path) -> Counter[str]:
    """Take the steps as the library does, from the input to the written pages."""
    settings = getattr(validate({pipeline: chosen}), pipeline)
    steps = import_module(f"alzmodels.studies.{pipeline}.steps").STEPS
    steps = [*steps, *import_module(f"alzmodels.report.{pipeline}.steps").REPORT_STEPS]
    made = dict.fromkeys(name for step in steps for name in step.inputs)
    made |= {"settings": settings, "work_folder": folder / "work", "data": settings.data}
    made |= {"regional_table": settings.data, "clinical_table": chosen.get("clinical")}
    made["cohort_table"] = settings.data
    made["saved_model"] = made["saved_fit"] = chosen.get("model")
    seconds: Counter[str] = Counter()
    for step in steps:
        start = time.process_time()
        made |= step.run(made, map)
        seconds[step.func.__name__.replace("_", " ")] = time.process_time() - start
    start = time.process_time()
    write_participant_pages(made["participant_pages"], folder / "report")
    write_report(made["report"], folder / "report")
    seconds["write files"] = time.process_time() - start
    return seconds


def time_command(pipeline: str, chosen: Settings, folder: Path) -> float:
    flat = pd.json_normalize({pipeline: chosen}).iloc[0]
    params = ",".join(f"{name}={value}" for name, value in flat.items())
    arguments = [
        "--pipelines",
        pipeline,
        "--params",
        f"{params},output_dir={folder / 'out'},runtime.workers=0",
    ]
    return cpu_seconds(lambda: time_run(arguments))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--size", choices=["small", "large"], default="small")
    parser.add_argument("--kedro", action="store_true", help="also time a whole serial `kedro run`")
    given = parser.parse_args()
    collect_garbage_seldom()
    mne.set_log_level("error")
    warm = set()
    for name in given.cases:
        pipeline, write, sizes = CASES[name]
        size = sizes[given.size == "large"]
        with TemporaryDirectory() as scratch:
            chosen = write(folder := Path(scratch), size)
            if pipeline not in warm:  # imports and compilation are paid once
                (first := folder / "first").mkdir()
                time_steps(pipeline, _FIRST[pipeline](first), first)
                warm.add(pipeline)
            seconds = time_steps(pipeline, chosen, folder)
            whole = f"; kedro run {time_command(pipeline, chosen, folder):.1f}" if given.kedro else ""
        steps = ", ".join(f"{step} {spent:.1f}" for step, spent in seconds.most_common() if spent >= 0.15)
        print(f"{name}, {size}: {seconds.total():.1f} s{whole} ({steps})", flush=True)


if __name__ == "__main__":
    main()
