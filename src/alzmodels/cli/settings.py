"""`alzmodels settings`: the reference, written from the settings models so that it cannot drift."""

import typing
from collections.abc import Iterator
from typing import Any, Literal

import click
from pydantic import BaseModel

_INTRODUCTION = """\
# Settings

Give a setting after `--params`, or in `conf/local/parameters.yml`; the effect is the same, and `--params`
wins. An unknown name is refused. Relative paths start at the project folder. Lists, and values that hold a
comma, belong in the file.

```sh
kedro run --pipelines meg_dcm --params meg_dcm.data=study/manifest.csv,output_dir=runs/a
```

```yaml
# conf/local/parameters.yml
output_dir: runs/a
meg_dcm:
  data: study/manifest.csv
```

A value means what you typed: `010` is the code 010 where a setting is text, and ten where it is a number.
`null` unsets a setting. In the file, put quotes around a value that holds ` #` or `: `, or starts with a
symbol such as `[` or `*`. `${meg_dcm.seed}` stands for another setting that you have set, and
`${globals:name}` for an entry of `conf/local/globals.yml`. A file in `conf/` that looks like settings but
would not be read, such as `params.yml`, stops the run.

`alzmodels settings` prints this page.
"""
_TABLE_HEAD = "| Setting | Default | Meaning |\n|---|---|---|"


@click.command()
def settings() -> None:
    """List every setting, with its default and meaning."""
    click.echo(reference(), nl=False)


def reference() -> str:
    from alzmodels.configuration import RunSettings
    from alzmodels.options import StudyOptions

    groups: dict[str, list[str]] = {}
    shared = list(_rows(StudyOptions, "<pipeline>."))
    for name, row in [*_rows(RunSettings, ""), *shared]:
        group, _, rest = name.partition(".")
        if group in ("output_dir", "runtime", "<pipeline>"):
            groups.setdefault("Every analysis" if group == "<pipeline>" else "The run", []).append(row)
        elif (f"<pipeline>.{rest}", row.replace(group, "<pipeline>", 1)) not in shared:
            groups.setdefault(group, []).append(row)
    order = ["The run", "Every analysis", *groups]
    tables = [f"## {title}\n\n{_TABLE_HEAD}\n" + "\n".join(groups[title]) for title in dict.fromkeys(order)]
    return "\n\n".join([_INTRODUCTION.rstrip(), *tables]) + "\n"


def _rows(model: type[BaseModel], prefix: str) -> Iterator[tuple[str, str]]:
    for key, field in model.model_fields.items():
        name, default = prefix + key, field.get_default(call_default_factory=True)
        if not isinstance(default, BaseModel):
            shown = "required" if field.is_required() else _show(default)
            meaning = " ".join((field.description or "").split()).replace("|", r"\|")
            yield name, f"| `{name}` | {shown} | {meaning} |"
        for inner_model, step in _models_within(field.annotation):
            yield from _rows(inner_model, f"{name}{step}.")


def _models_within(hint: Any, step: str = "") -> Iterator[tuple[type[BaseModel], str]]:
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint, step
    elif (origin := typing.get_origin(hint)) is not Literal:
        step += {dict: ".<name>", list: "[]", tuple: "[]"}.get(origin, "")
        for member in typing.get_args(hint):
            yield from _models_within(member, step)


def _show(default: Any) -> str:
    if default is None or default in ((), {}):
        return "unset"
    if isinstance(default, tuple):
        return f"`[{', '.join(map(str, default))}]`"
    return f"`{str(default).lower() if isinstance(default, bool) else default}`"
