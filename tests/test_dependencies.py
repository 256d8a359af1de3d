"""pyproject.toml declares what the source imports, and says what needs anything else."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def plain(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_declared_libraries_are_those_in_use():
    text = (PROJECT / "pyproject.toml").read_text(encoding="utf-8")
    declared = set(map(plain, tomllib.loads(text)["project"]["dependencies"]))
    explained = set(map(plain, re.findall(r'^ +"(.+)", +# \S', text, re.MULTILINE)))

    source = "\n".join(file.read_text(encoding="utf-8") for file in PROJECT.glob("src/alzmodels/**/*.py"))
    statements = re.findall(r"^ *(?:from (\w+)[\w.]* import |import (\w+))", source, re.MULTILINE)
    modules = {a or b for a, b in statements} - sys.stdlib_module_names - {"alzmodels"}
    installed = packages_distributions()
    providers = {module: set(map(plain, installed[module])) for module in modules}

    assert not [module for module, names in providers.items() if not names & declared]
    assert not declared - explained - set().union(*providers.values())
