"""The study's fit as a whole, on small synthetic studies."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from alzmodels.dcm.data import SensorData, prepare
from alzmodels.dcm.fit import fit
from alzmodels.dcm.joint.modes import share_modes
from alzmodels.dcm.joint.networks import compare_networks, joint_positions, sources_among
from alzmodels.dcm.joint.study import fit_study
from alzmodels.dcm.network import AUDITORY, PARIETAL
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import contenders_of
from alzmodels.dcm.simulate import simulate_voltages
from alzmodels.evoked.filtering import Filter, impulse_response
from alzmodels.evoked.head import lead_field
from alzmodels.studies.meg_dcm.averages import read_recordings
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.sensor_data import sensor_data
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.synthetic.meg_averages import TIMES_MS, draw_moments, simulate_averages
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.real_studies import folder_of

DEFAULT = DcmOptions()
PEOPLE = ["a", "a", "b", "b", "c", "c"]


@pytest.fixture(scope="module")
def recordings(parietal_field):
    """Three people whose dipoles point different ways, so that a plain mean would cancel."""
    rng, gain = np.random.default_rng(0), parietal_field.gain
    moments = draw_moments(gain, rng)
    return [
        simulate_averages(
            DEFAULT, {"input_latency": 0.2}, gain, rng, moments=sign * moments, signal_to_noise=4
        )
        for sign in (1, 1, -1, -1, 0.1, 0.1)
    ]


def whole(recordings, people=PEOPLE, options=DEFAULT, mapper=map):
    return fit_study(share_modes(recordings, people, options), people, options, 0, mapper)


@pytest.fixture(scope="module")
def fitted(recordings):
    return whole(recordings)


def test_the_circuit_is_found_although_the_responses_cancel(fitted):
    circuits, fits = fitted

    assert circuits.study[0, fits[0].prior.index(["input_latency"])] == pytest.approx(0.2, abs=0.05)
    assert min(one.variance_explained for one in fits) > 0.95


def test_the_order_of_rows_channels_and_sources_and_the_mapper_change_nothing(recordings, fitted):
    backwards = DcmOptions(
        network=PARIETAL.model_copy(update={"sources": dict(reversed(PARIETAL.sources.items()))})
    )
    turned = [
        replace(one, values=one.values[..., ::-1], gain=one.gain[::-1, ::-1]) for one in recordings[::-1]
    ]

    with ThreadPoolExecutor(2) as pool:
        circuits, fits = whole(turned, PEOPLE[::-1], backwards, pool.map)

    order = fits[0].prior.index(fitted[1][0].prior.names)
    np.testing.assert_allclose(
        circuits.personal[..., order], fitted[0].personal[..., : len(order)], atol=1e-4
    )


def test_sessions_with_other_channels_and_epochs_share_their_modes(recordings):
    first = recordings[0]
    clean = replace(
        first,
        values=first.values
        @ np.linalg.pinv(first.gain.reshape(204, -1).T, 0.02)
        @ first.gain.reshape(204, -1).T,
    )
    fewer = replace(clean, values=clean.values[:, 25:, 10:], gain=clean.gain[10:], times_ms=TIMES_MS[25:])

    full, cut = share_modes([clean, fewer], ["a", "a"], DEFAULT)

    np.testing.assert_array_equal(full.times_ms, cut.times_ms)
    assert np.corrcoef(full.values.ravel(), cut.values.ravel())[0, 1] > 0.99


def test_the_prediction_passes_through_a_causal_high_pass(parietal_field, rng):
    data = simulate_averages(DEFAULT, {}, parietal_field.gain, rng, signal_to_noise=100)
    sections = signal.butter(2, 1.0, "highpass", fs=500, output="sos")
    filtered = replace(data, values=signal.sosfilt(sections, data.values, axis=1))
    told = replace(filtered, filter_response=impulse_response((Filter("highpass", (1.0,), 2, True),), 2.0))

    knowing, unknowing = (fit(prepare(one, DEFAULT), DEFAULT) for one in (told, filtered))

    assert abs(knowing.shifts).max() < 1 < abs(unknowing.shifts).max()
    assert np.linalg.norm(knowing.at_sensors(TIMES_MS) - told.values) < 0.03 * np.linalg.norm(told.values)


def test_graded_effects_are_shared_by_any_number_of_conditions(parietal_field, rng):
    options, name = DcmOptions(design=[[1], [0.5], [0.25], [0]]), "effect_ampa:left_ipc->left_ipc"
    sources = simulate_voltages(options, {name: 0.5}, TIMES_MS, n_conditions=4)[..., 1]
    clean = sources @ np.einsum("csa,sa->sc", parietal_field.gain, draw_moments(parietal_field.gain, rng))
    noisy = clean + rng.normal(0, clean.std(), (3, *clean.shape))

    _, fits = whole(
        [SensorData(one, TIMES_MS, tuple("abcd"), parietal_field.gain) for one in noisy], list("abc"), options
    )

    assert [one.posterior.marginal([name]).mean[0] for one in fits] == pytest.approx([0.5] * 3, abs=0.15)


@pytest.mark.usefixtures("shared_data")
def test_the_search_does_not_write_a_real_deviant_off_as_noise():
    manifest = read_manifest(folder_of("ketamine") / "manifest.csv")
    recordings = [sensor_data(one.average, DEFAULT)[0] for one in read_recordings(manifest, MegDcmSettings())]
    study = (recordings, manifest.recordings["participant"].tolist())

    table = compare_networks([study], {"parietal": DEFAULT}, joint_positions({"parietal": DEFAULT}))

    assert table["variance_explained"][0] > 0.6


def test_the_six_source_network_is_preferred_where_it_is_true(rng):
    contenders = contenders_of(DcmOptions(network="auto"))
    positions = joint_positions(contenders)
    gain, true = lead_field(vectorview_info(), np.array(positions)), contenders["auditory"]
    data = replace(simulate_averages(true, {}, gain[:, sources_among(true, positions)], rng), gain=gain)

    table = compare_networks([([data], ["a"])], contenders, positions).set_index("network")

    assert table.loc["auditory", "probability"] > 0.99


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"network": "auto"}, ["parietal", "auditory"]),
        ({"network": "auto", "method": "paper"}, ["parietal"]),
        ({"network": "auto", "priors": {"blockade:left_stg": {"sd": 0}}}, ["auditory"]),
        ({"network": "auditory", "networks": "parietal+auditory"}, ["auditory", "parietal"]),
        ({"network": "auto", "networks": ["parietal", AUDITORY.model_dump()]}, ["parietal", "network_2"]),
        ({"network": "auto", "networks": {"mine": AUDITORY.model_dump()}}, ["mine"]),
    ],
)
def test_the_networks_in_contention(settings, names):
    assert list(contenders_of(DcmOptions(**settings))) == names


def test_signals_reach_the_far_sources_and_backward_connections_matter():
    options, times_ms = DcmOptions(network="auditory"), TIMES_MS[TIMES_MS <= 300]
    usual, changed = (
        simulate_voltages(options, {"backward_ampa:left_ifg->left_stg": size}, times_ms)[0, :, ::2, 1]
        for size in (0, 1)
    )

    auditory, temporal, frontal = np.linalg.norm(usual, axis=0)
    assert min(temporal, frontal) > 0.2 * auditory
    assert np.linalg.norm((changed - usual)[:, 1]) > 0.05 * temporal
