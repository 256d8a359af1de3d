"""Long studies that carry on where they stopped."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

STUDIES = Path("data/09_benchmarks")


def resumable(name: str, replicate: Callable[[int], dict[str, Any]], numbers: Iterable[int]) -> pd.DataFrame:
    """Return one row per replicate, running those not yet in ``data/09_benchmarks/<name>``.

    Delete that folder after changing the method. Two processes may share a study, given
    different ``numbers``.
    """
    rows = []
    for number in numbers:
        path = STUDIES / name / f"{number}.json"
        if not path.exists():
            row = json.dumps(replicate(number), default=lambda value: value.tolist())
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".partial").write_text(row)
            path.with_suffix(".partial").replace(path)
            print(name, number, row, flush=True)
        rows.append(json.loads(path.read_text()))
    return pd.DataFrame(rows)
