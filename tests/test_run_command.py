"""What `kedro run` says about its options, and about errors that are not its own."""

import errno

import pytest

from alzmodels.cli.run import explain, run
from alzmodels.cli.selection import check_selection
from alzmodels.errors import InputError


def check(arguments):
    check_selection(run.make_context("run", arguments.split()).params)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pipelines meg_dmc", "no pipeline 'meg_dmc'. Did you mean 'meg_dcm'"),
        ("--pipelines meg_dcm --pipeline meg_dcm", "--pipelines alone"),
        ("--tags chek", "no tag 'chek'. Did you mean 'check'"),
        ("--tags check,nothing", "no tag 'nothing'"),
        ("--from-nodes meg_dcm.write_reprot", "Did you mean 'meg_dcm.write_report'"),
        ("--to-nodes x", "no node 'x'"),
        ("--nodes meg_dcm.write_report --pipelines braak_ml", "no node 'meg_dcm.write_report' in braak_ml"),
        ("--from-inputs x", "no dataset 'x'"),
        ("--to-outputs meg_dcm.reprot", "Did you mean 'meg_dcm.report'"),
        ("--tags check --from-nodes meg_dcm.write_report", "leave no node"),
    ],
)
def test_an_unknown_choice_is_named(arguments, message):
    check("--pipelines meg_dcm --tags check --to-outputs meg_dcm.report")
    with pytest.raises(InputError, match=message):
        check(arguments)


def test_the_systems_errors_are_explained_and_defects_are_not():
    wrapped = RuntimeError()
    wrapped.__cause__ = OSError(errno.ENOSPC, "No space left on device")
    assert "No space left on device. Free some space" in explain(wrapped)
    lost = explain(FileNotFoundError(errno.ENOENT, "Cannot open Smith/a.fif", "Smith/a.fif"))
    assert lost.startswith("No such file or directory. Check") and "Smith" not in lost
    assert explain(KeyError("a")) is None
