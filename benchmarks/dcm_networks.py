"""How often `auto` picks the network that made a synthetic MEG study of eight people."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from alzmodels.dcm.joint.networks import compare_networks, joint_positions
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import contenders_of
from alzmodels.evoked.head import lead_field
from alzmodels.parallel import task_seed
from alzmodels.studies.meg_dcm.group_options import Planner
from alzmodels.studies.meg_dcm.planner import TrialSimulator
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.resume import resumable

CONTENDERS = contenders_of(DcmOptions(network="auto"))


def lead_of_truth(true: str, number: int) -> dict[str, float]:
    trial = TrialSimulator.build(Planner(effect=0), CONTENDERS[true]).simulate(
        8, task_seed(0, "networks", number)
    )
    positions = joint_positions(CONTENDERS)
    gain = lead_field(vectorview_info(), np.array(positions))
    study = (
        [replace(one, gain=gain) for one in trial.recordings],
        trial.manifest["participant"].astype(str).tolist(),
    )
    evidence = compare_networks([study], CONTENDERS, positions).set_index("network")["log_evidence"]
    return {"lead": evidence[true] - evidence.drop(true).max()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dcm_networks", description=__doc__)
    parser.add_argument("--studies", type=int, default=10)
    numbers = range(parser.parse_args().studies)
    for true in CONTENDERS:
        leads = resumable(f"dcm_networks_{true}", partial(lead_of_truth, true), numbers)["lead"]
        print(f"{true}: chosen in {(leads > 0).sum()} of {len(leads)}, by {leads.min():.0f} nats or more")


if __name__ == "__main__":
    main()
