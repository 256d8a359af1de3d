import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from alzmodels.braak.options import CohortOptions, LoganOptions
from alzmodels.braak.reading.logan import logan_dvr
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError

EDGES = np.cumsum([0] + [0.25] * 8 + [1] * 8 + [5] * 16)
DVRS, K2 = np.array([1.0, 1.3, 1.8, 2.4]), 0.15


@pytest.fixture(scope="module")
def curves():
    """Frame means of one-tissue curves, the reference first, whose K1/k2 are in the ratio of the DVRs."""
    delivery = 0.25 * np.array([1, 0.9, 1.1, 1, 0.85])
    efflux = delivery / (0.25 / K2 * np.append(1, DVRS))

    def change(minutes, state):
        plasma = 80 * minutes * np.exp(-2 * minutes) + 3 * np.exp(-0.02 * minutes)
        return np.append(delivery * plasma - efflux * state[:5], state[:5])

    areas = solve_ivp(change, (0, EDGES[-1]), np.zeros(10), t_eval=EDGES, rtol=1e-9, atol=1e-9).y[5:].T
    return np.diff(areas, axis=0) / np.diff(EDGES)[:, None]


@pytest.mark.parametrize(("k2", "tolerance"), [(K2, 0.002), (None, 0.03)])
def test_logan_recovers_known_dvrs(curves, k2, tolerance):
    found = logan_dvr(EDGES[:-1], EDGES[1:], curves[:, 1:], curves[:, 0], 30, k2)

    np.testing.assert_allclose(found, DVRS, rtol=tolerance)


def test_a_gap_between_frames_is_bridged(curves):
    kept = np.delete(np.arange(len(curves)), [22, 23])

    found = logan_dvr(EDGES[:-1][kept], EDGES[1:][kept], curves[kept, 1:], curves[kept, 0], 30, K2)

    np.testing.assert_allclose(found, DVRS, rtol=0.01)


def curve_table(curves, per_minute=1):
    names = ["Cerebellum-Cortex", "entorhinal", "hippocampus", "fusiform", "precuneus"]
    frames = pd.DataFrame(curves, columns=names).assign(
        frame_start=EDGES[:-1] * per_minute, frame_end=EDGES[1:] * per_minute, MMSE=25
    )
    swapped = frames.rename(columns={"entorhinal": "precuneus", "precuneus": "entorhinal"})
    return pd.concat([frames.assign(subject="a"), swapped.assign(subject="b")[::-1]])


@pytest.mark.parametrize("per_minute", [1, 60])
def test_a_table_of_curves_gives_one_row_of_dvrs_per_scan(curves, tmp_path, per_minute):
    curve_table(curves, per_minute).to_csv(path := tmp_path / "curves.csv", index=False)

    scans = read_scans(CohortOptions(data=path, logan=LoganOptions(k2_per_minute=K2)))

    assert scans.records["participant"].tolist() == ["a", "b"]
    np.testing.assert_allclose(scans.features.values, [DVRS, DVRS[[3, 1, 2, 0]]], rtol=0.002)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(subject="a"), "overlaps another"),
        (lambda table: table[table["frame_start"] >= 30], "from the injection"),
        (lambda table: table[table["frame_start"] < 35], "logan.start_minutes"),
        (lambda table: table.drop(columns="Cerebellum-Cortex"), "logan.reference"),
    ],
)
def test_curves_that_cannot_give_a_dvr_are_refused(curves, tmp_path, spoil, message):
    spoil(curve_table(curves)).to_csv(path := tmp_path / "curves.csv", index=False)

    with pytest.raises(InputError, match=message):
        read_scans(CohortOptions(data=path))
