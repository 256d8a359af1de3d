"""Settings mean what was typed, wherever they are written and wherever the study folder is."""

import shutil
from functools import reduce
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kedro.framework.hooks import _create_hook_manager

from alzmodels.cli import main
from alzmodels.configuration import read_params
from alzmodels.configuration.loader import SettingsContext, SettingsLoader
from alzmodels.errors import InputError

TYPED = [
    ("output_dir", "2027_01_02", Path("2027_01_02")),
    ("output_dir", "2027-01-02", Path("2027-01-02")),
    ("output_dir", "1.10", Path("1.10")),
    ("output_dir", "12:30", Path("12:30")),
    ("output_dir", "runs/${x}", Path("runs/${x}")),
    ("output_dir", r"runs\${x", Path(r"runs\${x")),
    ("output_dir", "'runs/a #2'", Path("runs/a #2")),
    ("braak_ml.data", "~$pet.xlsx", Path("~$pet.xlsx")),
    ("braak_ml.data", "~/pet.xlsx", Path.home() / "pet.xlsx"),
    ("braak_ml.data", "null", None),
    ("braak_ml.group", "no", "no"),
    ("braak_ml.target", "1e3", "1e3"),
    ("braak_ml.target", "'null'", "null"),
    ("meg_dcm.conditions.deviant", "010", "010"),
    ("meg_dcm.conditions.deviant", '"010"', "010"),
    ("meg_dcm.seed", "010", 10),
    ("meg_dcm.seed", "1e3", 1000),
    ("meg_dcm.raw.maxwell.apply", "no", False),
    ("meg_dcm.raw.maxwell.apply", "true", True),
    ("meg_dcm.mismatch.channels", "[01]", ("01",)),
    ("meg_dcm.reference_levels", "{drug: off}", {"drug": "off"}),
    ("runtime.workers", "0", 0),
    ("runtime.worker_wait_seconds", "1e3", 1000.0),
]


def make_study(folder):
    assert CliRunner().invoke(main, ["init", str(folder)]).exit_code == 0
    return folder


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study")


def load(study, *params, env=None, files=None, conf="conf"):
    for name, text in (files or {}).items():
        (study / "conf" / name).parent.mkdir(exist_ok=True)
        (study / "conf" / name).write_text(text)
    loader = SettingsLoader(str(study / conf), env, read_params(params))
    return SettingsContext(
        project_path=study,
        config_loader=loader,
        env=env,
        package_name="alzmodels",
        hook_manager=_create_hook_manager(),
    )


def value_of(context, name):
    return reduce(getattr, name.split("."), context.config_loader.settings)


def local(text):
    return {"local/parameters.yml": text}


@pytest.mark.parametrize(("name", "text", "meant"), TYPED)
def test_a_settings_own_type_parses_its_text(study, name, text, meant):
    assert value_of(load(study, f"{name}={text}"), name) == meant
    nested = "\n".join(f"{'  ' * depth}{key}:" for depth, key in enumerate(name.split(".")))
    assert value_of(load(study, files=local(f"{nested} {text} # a comment")), name) == meant


@pytest.mark.parametrize("text", ["runs/a #2", "[a]", "{a}", "a: b", "*x", "???", "a=b", "'a' or 'b'"])
def test_params_are_not_yaml(study, text):
    assert value_of(load(study, f"output_dir={text}"), "output_dir") == Path(text)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(r"ab01${}[]\#:%&!|.-_ ", min_size=6, max_size=16))
def test_any_folder_name_reaches_the_catalog_unchanged(study, middle):
    name = f"r{middle}s".replace("${.", "$.").replace(":", "" if "${" in middle else ":")
    report = load(study, f"output_dir={name}").catalog["meg_dcm.report"]
    assert report.path == study / name / "08_reporting" / "meg_dcm"


def test_params_override_files_key_by_key(study):
    files = {"base/parameters.yml": "output_dir: a\nruntime:"} | local("meg_dcm: {seed: 1, method: paper}")
    params = load(study, "meg_dcm.seed=2", "runtime.workers=1", files=files).params
    assert (params["meg_dcm"].seed, params["meg_dcm"].method) == (2, "paper")
    assert (params["output_dir"], params["runtime"].workers) == (Path("a"), 1)


def test_references_and_anchors_are_followed(study):
    text = """
    output_dir: ${globals:root}/${meg_dcm.method}_${runtime_params:meg_dcm.seed}
    meg_dcm: &shared {method: paper}
    braak_ml: {<<: *shared, seed: "${meg_dcm.seed}"}
    """
    params = load(study, "meg_dcm.seed=7", files=local(text) | {"local/globals.yml": "root: 007"}).params
    assert params["output_dir"] == Path("007/paper_7")
    assert (params["braak_ml"].method, params["braak_ml"].seed) == ("paper", 7)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (local("meg_dcm: {analyses: {mine: {formula: drug, row: x}}}"), "Did you mean 'rows'"),
        (local("meg_dcm: study/manifest.csv"), "group of settings"),
        (local("meg_dcm: {mismatch: {window_ms: 200}}"), r"mismatch\.window_ms': give two numbers"),
        (local("meg_dcm: {raw: {band_hz: 1-40}}"), r"band_hz': give two numbers"),
        (local("runtime: {workers: -1}"), r"runtime\.workers"),
        (local("runtime: {workers: true}"), r"runtime\.workers"),
        (local("meg_dcm: {seed: 1.5e0}"), r"meg_dcm\.seed"),
        (local("meg_dcm:\n data: a\n  seed: 1"), "parameters.yml, line 3, cannot be read"),
        (local("- output_dir: a"), "parameters.yml holds a list"),
        (local("output_dir=a"), "parameters.yml holds plain text"),
        (local("output_dir: \0"), "plain text, in UTF-8"),
        (local("output_dir: runs/a #2"), "Put the value in quotes"),
        (local("output_dir: a\noutput_dir: b"), "line 2.*set twice"),
        (local("output_dir: ${meg_dcm.sed}"), "'output_dir' cannot be read.*meg_dcm.sed"),
        (local("output_dir: a") | {"local/parameters_2.yml": "output_dir: b"}, "set in both"),
    ],
)
def test_a_bad_settings_file_is_explained(study, files, message):
    with pytest.raises(InputError, match=message):
        _ = load(study, files=files).params


@pytest.mark.parametrize(
    "name",
    [
        *("local/params.yml", "local/parameter.yaml", "local/Parameters.yml", "local/parameters.yml.txt"),
        *("local/parameters", "local/settings.yml", "local/meg_dcm.yml", "base/params.yml", "parameters.yml"),
    ],
)
def test_a_near_miss_of_the_settings_file_is_refused(study, name):
    with pytest.raises(InputError, match=f"{name} looks like settings.*local/parameters.yml"):
        _ = load(study, files={name: "# mine\nmeg_dcm:\n  seed: 1"}).params


def test_other_files_in_conf_are_left_alone(study):
    names = ["local/parameters.yml~", "local/parameters.yml.bak", "local/.parameters.yml.swp", "b/params.yml"]
    files = dict.fromkeys(names, "output_dir: old") | {"local/notes.yml": "to_do: set output_dir"}
    assert load(study, files=files).params["output_dir"] == Path("data")


def test_an_environment_is_read_or_named_as_unknown(study):
    assert (
        load(study, env="slurm", files={"slurm/parameters.yml": "output_dir: a"}).params["output_dir"].name
        == "a"
    )
    with pytest.raises(InputError, match=r"no environment 'slrum'.*Did you mean 'slurm'"):
        _ = load(study, env="slrum").params


def test_an_archive_of_conf_is_read(study):
    load(study, files=local("output_dir: 010"))
    shutil.make_archive(study / "conf", "gztar", study, "conf")
    assert load(study, conf="conf.tar.gz").params["output_dir"] == Path("010")


def test_the_catalog_comes_from_the_package_and_the_users_entries_override_it(study):
    assert not list(study.glob("conf/**/catalog*"))
    files = {
        "base/catalog_meg_dcm.yml": "meg_dcm.report: {type: Outdated}\nmeg_dcm.gone: {type: Outdated}",
        "local/catalog.yml": "adni_sde.report: {type: MemoryDataset}",
    }
    context = load(study, files=files | local("output_dir: runs/a"))
    assert "Outdated" not in str(context.config_loader["catalog"])
    assert context.catalog["meg_dcm.report"].path == study / "runs/a/08_reporting/meg_dcm"
    assert type(context.catalog["adni_sde.report"]).__name__ == "MemoryDataset"


@pytest.mark.parametrize("folder", ["my%20study", "a [1] {x} #2 é?*", ".hidden"])
def test_odd_folder_names_survive_dataset_factories(tmp_path, folder):
    study = make_study(tmp_path / folder)
    factory = '"mine.{name}": {type: alzmodels.runtime.datasets.Folder, path: "${setting:output_dir}/{name}"}'
    catalog = load(study, files=local("output_dir: a}{name}{") | {"local/catalog.yml": factory}).catalog
    assert catalog["mine.x"].path == study / "a}{name}{" / "x"
