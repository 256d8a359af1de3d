import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize("pipeline", ["adni_sde", "braak_ml", "meg_dcm"])
def test_a_tour_runs_and_has_no_saved_outputs(pipeline, tmp_path):
    cells = json.loads((NOTEBOOKS / f"{pipeline}.ipynb").read_text(encoding="utf-8"))["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    script = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    environment = os.environ | {"MPLBACKEND": "agg"}
    tour = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert tour.returncode == 0, tour.stderr.decode()
    assert not list(tmp_path.iterdir())
