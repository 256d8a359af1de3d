"""The graph, the settings and the manual stay in step."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from kedro.io import DataCatalog

from alzmodels.cli import main
from alzmodels.configuration.loader import SettingsLoader
from alzmodels.pipelines import adni_sde, braak_ml, meg_dcm
from alzmodels.runtime.datasets import Result

PROJECT = Path(__file__).parents[1]


@pytest.fixture
def conf(tmp_path):
    CliRunner().invoke(main, ["init", str(tmp_path)])
    return tmp_path / "conf"


def loader(conf, local="", **params):
    (conf / "local" / "parameters.yml").write_text(local)
    return SettingsLoader(str(conf), runtime_params=params)


def test_a_setting_acts_the_same_from_conf_and_from_params(conf):
    settings = {"output_dir": "runs/a", "meg_dcm": {"data": "study/manifest.csv", "seed": 3}}
    from_conf = loader(conf, yaml.safe_dump(settings))
    seen = (from_conf.settings, from_conf["catalog"])
    from_params = loader(conf, **settings)
    assert seen == (from_params.settings, from_params["catalog"])
    assert seen[1]["meg_dcm.data"]["filepath"] == "study/manifest.csv"
    assert DataCatalog.from_config(seen[1])["meg_dcm.report"].path == Path("runs/a/08_reporting/meg_dcm")


def test_init_changes_no_existing_file(conf):
    (conf.parent / "pyproject.toml").write_text("mine")
    assert "already exists" in CliRunner().invoke(main, ["init", str(conf.parent)]).output
    assert (conf.parent / "pyproject.toml").read_text() == "mine"


def test_the_catalog_covers_the_graph_and_names_real_types(conf):
    config = loader(conf)["catalog"]
    catalog = DataCatalog.from_config(config)
    graph = {name for module in (adni_sde, braak_ml, meg_dcm) for name in module.create_pipeline().datasets()}
    assert {name for name in config if "{" not in name} <= graph
    for dataset in (catalog[name] for name in graph if not name.startswith("params:")):
        assert dataset.metadata["kedro-viz"]["layer"]
        assert not isinstance(dataset, Result) or dataset.python_type


def test_no_layer_feeds_an_earlier_one_or_kedro_viz_would_hide_them_all(conf):
    catalog = DataCatalog.from_config(loader(conf)["catalog"])
    order = ["raw", "intermediate", "primary", "model_input", "models", "model_output", "reporting"]

    def layers(names):
        return [
            order.index(catalog[name].metadata["kedro-viz"]["layer"]) for name in names if ":" not in name
        ]

    for module in (adni_sde, braak_ml, meg_dcm):
        for node in module.create_pipeline().nodes:
            assert max(layers(node.inputs), default=0) <= min(layers(node.outputs)), node.name


def test_every_step_has_a_docstring_for_kedro_viz():
    nodes = [node for module in (adni_sde, braak_ml, meg_dcm) for node in module.create_pipeline().nodes]
    assert not [node.name for node in nodes if not node.func.__doc__]


def test_every_setting_is_read_somewhere():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in (PROJECT / "src").rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    read |= {node.value for node in nodes if isinstance(node, ast.Constant)}  # as in getattr
    settings = re.findall(r"^\| `([^`]+)` \|", CliRunner().invoke(main, ["settings"]).output, re.MULTILINE)
    assert len(settings) > 100
    assert not [name for name in settings if name.rpartition(".")[2] not in read]


def test_building_the_graph_imports_no_heavy_library():
    script = (
        "import sys, alzmodels.cli, alzmodels.settings\n"
        "from alzmodels.pipelines import adni_sde, braak_ml, meg_dcm\n"
        "print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not imported & {"tensorflow", "pymc", "numba", "mne", "sklearn", "matplotlib", "mlflow", "dask"}


def test_the_settings_page_is_current_and_explains_every_setting():
    reference = CliRunner().invoke(main, ["settings"]).output
    assert (PROJECT / "docs" / "settings.md").read_text(encoding="utf-8") == reference
    assert "|  |" not in reference


def test_every_link_between_pages_resolves():
    for page in [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_manual_has_no_column_of_aims_and_gives_a_caveat_once():
    manual = "\n".join(
        page.read_text(encoding="utf-8") for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]
    )
    assert not re.search(r"\| (Required|Target) \|.*\n\|-", manual)
    assert manual.count("MATLAB was not measured") == 1


def test_no_equation_is_written_so_that_markdown_would_change_it():
    """Between dollar signs, GitHub reads a backslash before punctuation as Markdown's own escape."""
    for page in PROJECT.glob("docs/*.md"):
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for equation in re.findall(r"\$+([^$]+)\$+", prose):
            assert not re.search(r"\\[^A-Za-z ]", equation), f"{page.name}: put it in a math fence"
