"""A negative control on real data: shuffle the treatments within each person, and count what is found."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alzmodels.folders import fingerprint
from alzmodels.parallel import task_seed
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.steps import infer_group_effects
from alzmodels.studies.meg_dcm.study import Study, analyse_study
from benchmarks.resume import STUDIES, resumable


def run_shuffle(study: Study, settings: MegDcmSettings, number: int) -> dict[str, Any]:
    rng = np.random.default_rng(task_seed(0, "shuffle", number))
    recordings = study.manifest.recordings[["participant", "drug"]]
    drug = recordings.groupby("participant")["drug"].transform(lambda own: rng.permutation(own.to_numpy()))
    prior = study.saved.prior if study.saved else next(one.fit.prior for one in study.fits if one.fit)
    plan = plan_analyses(recordings.assign(drug=drug), settings, settings.method, prior.names)
    answer = (
        infer_group_effects(settings, plan, study.saved, study.fits, study.circuits, map).analyses[0].answer
    )
    effects = answer.effects.query("covariate == 'drug'")
    return {
        "shuffles": 1,
        "intervals": len(effects),
        "intervals that exclude zero": (effects["lower"] * effects["upper"] > 0).sum(),
        "change found": (answer.p_any_change or 1) < 0.05,
        "target named": answer.target is not None,
        "effect elsewhere found": (answer.elsewhere or 0) > 0.9,
        "not settled": not answer.settled,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.group_shuffled", description=__doc__)
    parser.add_argument("manifest", type=Path, help="of a crossover, with drug as 0 and 1")
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--network", default="auto")
    parser.add_argument("--method", default="default")
    arguments = parser.parse_args()
    settings = MegDcmSettings(data=arguments.manifest, network=arguments.network, method=arguments.method)
    name = f"group_shuffled_{arguments.method}_{arguments.network}_{fingerprint([arguments.manifest])[:8]}"
    study = analyse_study(settings, STUDIES / name / "fits")
    print(study.groups.analyses[0].answer.models.to_string(index=False))
    shuffles = resumable(name, partial(run_shuffle, study, settings), range(arguments.shuffles))
    print(shuffles.sum().to_string())


if __name__ == "__main__":
    main()
