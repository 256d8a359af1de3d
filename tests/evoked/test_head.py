from dataclasses import replace

import mne
import numpy as np
import pytest
from mne.transforms import apply_trans, rotation, scaling, translation
from scipy.spatial import ConvexHull

from alzmodels.errors import InputError
from alzmodels.evoked.alignment import align_template, align_to_inner_skull, template
from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.electrodes import read_montage
from alzmodels.evoked.head import compute_lead_field, lead_field
from alzmodels.evoked.projection import project
from alzmodels.evoked.reading import read_conductor, read_forward
from alzmodels.synthetic.meg_sensors import vectorview_info

SOURCES_MM = np.array([[-58.0, -27, 30], [46, -14, 8]])
NAMES = "FP1 FP2 F3 F4 C3 C4 P3 P4 O1 O2 F7 F8 T3 T4 T5 T6 FZ CZ PZ".split()  # noqa: SIM905


def referenced(data, electrode):
    return [one.set_eeg_reference([electrode]) for one in eeg(data)]


def eeg(data, names=NAMES):
    return [mne.EvokedArray(one, mne.create_info(names, 500, "eeg"), comment="tone") for one in data]


def smooth_eeg():
    rng = np.random.default_rng(0)
    gain = lead_field(average_from_evoked(eeg(rng.normal(size=(1, len(NAMES), 9)))).info, SOURCES_MM)
    return 1e-8 * gain.reshape(len(NAMES), -1) @ rng.normal(size=(2, 6, 100))


def similarity(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_the_meg_lead_field_is_sarvass_formula():
    info = vectorview_info(kinds=("mag",))
    for channel in info["chs"]:
        channel["coil_type"] = mne.io.constants.FIFF.FIFFV_COIL_POINT_MAGNETOMETER
    skull = apply_trans(template().to_head, template().inner_skull)
    centre = np.linalg.lstsq(np.c_[2 * skull, np.ones(len(skull))], (skull**2).sum(1))[0][:3]
    coils = np.array([channel["loc"] for channel in info["chs"]])
    r = apply_trans(info["dev_head_t"], coils[:, :3]) - centre
    source = apply_trans(template().to_head, SOURCES_MM[1] / 1e3) - centre
    a, far = np.linalg.norm(r - source, axis=1, keepdims=True), np.linalg.norm(r, axis=1, keepdims=True)
    along = ((r - source) * r).sum(1, keepdims=True) / a
    f = a * (far * a + far**2 - r @ source[:, None])
    grad_f = (a**2 / far + along + 2 * a + 2 * far) * r - (a + 2 * far + along) * source
    for axis, moment in enumerate(template().to_head[:3, :3].T):
        cross = np.cross(moment, source)
        field = 1e-7 * (f * cross - (r @ cross)[:, None] * grad_f) / f**2
        expected = (field * coils[:, 9:]).sum(1)
        ours = lead_field(info, SOURCES_MM)[:, 1, axis]
        assert np.linalg.norm(ours - expected) < 1e-4 * np.linalg.norm(expected)


def test_the_gradient_predicts_a_moved_source():
    info, step_mm = vectorview_info(), np.array([1.0, -0.5, 0.7])
    lead = compute_lead_field(info, SOURCES_MM)
    change = lead_field(info, SOURCES_MM + step_mm) - lead.gain
    assert np.linalg.norm(lead.gradient @ step_mm - change) < 0.05 * np.linalg.norm(change)


def test_an_upward_dipole_is_positive_above_it():
    average = average_from_evoked(eeg(smooth_eeg()))
    gain = lead_field(average.info, [[0, -10, 50], [-55, -16, -5]])
    assert NAMES[gain[:, 0, 2].argmax()] == "CZ"
    assert NAMES[gain[:, 1, 0].argmin()] == "T3"
    np.testing.assert_allclose(gain.sum(axis=0), 0, atol=1e-9)
    with pytest.raises(InputError, match="outside the brain"):
        lead_field(average.info, [[0, 0, 0], [0, 0, 120]])


def test_electrode_names_old_new_and_decorated_give_one_lead_field():
    modern = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
    renamed = [f"EEG {modern.get(name, name).title()}-Ref" for name in NAMES]
    gains = [
        lead_field(average_from_evoked(eeg(smooth_eeg(), names)).info, SOURCES_MM)
        for names in (NAMES, renamed)
    ]
    np.testing.assert_allclose(*gains)


def test_a_reference_electrode_is_kept_and_other_faults_are_dropped():
    data = smooth_eeg()
    assert not average_from_evoked(referenced(data.copy(), "CZ")).dropped
    data[:, NAMES.index("T3")], data[1, 0, 5] = 0, np.nan
    data[0, NAMES.index("O2")] *= 100
    evokeds = eeg(data, [*NAMES[:-1], "VEOG"])
    evokeds[1].info["bads"] = ["F3"]
    average = average_from_evoked(evokeds)
    assert set(average.dropped) == {"T3", "FP1", "F3", "O2"}
    assert average.data.shape == (2, 14, 100)
    assert np.isnan(evokeds[0].info["chs"][1]["loc"][0])  # the caller's objects are untouched


def test_projectors_act_as_in_mne(vectorview_averages):
    evokeds = vectorview_averages
    average = average_from_evoked(evokeds[:1], "mag")
    np.testing.assert_allclose(average.data[0], evokeds[0].copy().apply_proj().get_data("mag"), atol=1e-19)
    gain = lead_field(average.info, SOURCES_MM).reshape(102, -1)
    np.testing.assert_allclose(project(average.info, gain), gain, atol=1e-15)


def test_a_planted_head_is_recovered_from_scalp_points_and_from_an_inner_skull():
    truth = (
        translation(0.002, 0.004, -0.003)
        @ rotation(0.05, 0, 0.03)
        @ scaling(0.9, 0.9, 0.9)
        @ template().to_head
    )
    left, nasion, right = apply_trans(truth, template().fiducials) + 0.002
    info, scalp = vectorview_info(), apply_trans(truth, template().scalp)
    shape = mne.channels.make_dig_montage(
        nasion=nasion, lpa=left, rpa=right, hsp=scalp[scalp[:, 2] > 0][::7], coord_frame="head"
    )
    by_scalp = align_template(info.set_montage(shape))
    by_skull = align_to_inner_skull(
        align_template(vectorview_info()), apply_trans(truth, template().inner_skull[::16])
    )
    for alignment in (by_scalp, by_skull):
        error_m = apply_trans(alignment.mni_to_head, SOURCES_MM / 1e3) - apply_trans(truth, SOURCES_MM / 1e3)
        assert np.abs(error_m).max() < 0.004
        assert alignment.scale == pytest.approx(0.9, abs=0.01)


def test_a_persons_bem_and_forward_model_agree_with_the_template(shared_data, vectorview_averages, tmp_path):
    folder = shared_data / "meeg"
    average = average_from_evoked(vectorview_averages[:1])
    bem = folder / "mne_testing_data/sample-1280-bem.fif"
    head = read_conductor(bem, folder / "mne_testing_data/sample_audvis_trunc-trans.fif")
    as_text = read_conductor(bem, folder / "vectorview_mne_python/sample-audvis-raw-trans.txt")
    np.testing.assert_allclose(as_text.head_to_mri, head.head_to_mri, atol=1e-3)
    by_template, own = (compute_lead_field(average.info, SOURCES_MM, one) for one in (None, head))
    assert own.alignment.error_mm < 3
    assert similarity(own.gain, by_template.gain) > 0.7

    sphere = mne.make_sphere_model((0, 0, 0.04), None)
    exact = apply_trans(by_template.alignment.mni_to_head, SOURCES_MM / 1e3)
    grid = (exact[:, None] + 0.002 + 0.007 * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)).reshape(-1, 3)
    for name, points in (("exact", exact), ("grid", grid)):
        space = mne.setup_volume_source_space(pos={"rr": points, "nn": np.ones_like(points)})
        mne.make_forward_solution(average.info, None, space, sphere).save(tmp_path / f"{name}-fwd.fif")
    gains = [
        lead_field(average.info, SOURCES_MM, read_forward(tmp_path / f"{name}-fwd.fif"))
        for name in ("exact", "grid")
    ]
    assert np.linalg.norm(gains[0] - gains[1]) < 0.05 * np.linalg.norm(gains[0])
    assert similarity(gains[0], by_template.gain) > 0.95
    with pytest.raises(InputError, match="no point within"):
        lead_field(average.info, [[0, 50, 0]], read_forward(tmp_path / "grid-fwd.fif"))


def test_numbered_electrodes_need_a_montage():
    montage = read_montage("biosemi128")
    evokeds = eeg(np.random.default_rng(0).normal(size=(1, 128, 9)), montage.ch_names)
    with pytest.raises(InputError, match="montage"):
        average_from_evoked(evokeds)
    gain = lead_field(average_from_evoked(evokeds, montage=montage).info, [[0, -25, 50]])
    positions = np.array(list(montage.get_positions()["ch_pos"].values()))
    assert positions[gain[:, 0, 2].argmax(), 2] > 0.9 * positions[:, 2].max()
    with pytest.raises(InputError, match="Did you mean 'biosemi128'"):
        read_montage("biosemi-128")


def test_meg_without_a_head_position_is_refused():
    info = vectorview_info()
    info["dev_head_t"] = mne.Transform("meg", "head")
    with pytest.raises(InputError, match="where the head was"):
        lead_field(info, SOURCES_MM)


def test_a_failed_head_fit_is_refused_though_the_scalp_was_digitised():
    left, nasion, right = apply_trans(template().to_head, template().fiducials)
    info = vectorview_info().set_montage(
        mne.channels.make_dig_montage(nasion=nasion, lpa=left, rpa=right, coord_frame="head")
    )
    info["dev_head_t"] = mne.Transform("meg", "head")
    with pytest.raises(InputError, match="where the head was"):
        lead_field(info, SOURCES_MM)


def test_another_sessions_forward_model_is_refused():
    info = vectorview_info(kinds=("mag",))
    points = apply_trans(template().to_head, SOURCES_MM / 1e3)
    space = mne.setup_volume_source_space(pos={"rr": points, "nn": np.ones_like(points)})
    forward = mne.make_forward_solution(info, None, space, mne.make_sphere_model((0, 0, 0.04), None))
    assert similarity(lead_field(info, SOURCES_MM, forward), lead_field(info, SOURCES_MM)) > 0.95
    info["dev_head_t"] = mne.Transform("meg", "head", translation(0, 0.015, 0) @ info["dev_head_t"]["trans"])
    with pytest.raises(InputError, match="15 mm from where"):
        lead_field(info, SOURCES_MM, forward)


def test_a_three_layer_bem_gives_the_eeg_of_concentric_spheres(tmp_path):
    centre, radii, conductivities = np.array([0, -0.02, 0.005]), (0.078, 0.086, 0.094), (0.3, 0.006, 0.3)
    height, turn = np.linspace(-1, 1, 402)[1:-1], np.pi * (3 - np.sqrt(5)) * np.arange(400)
    ball = np.c_[np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height]
    faces = ConvexHull(ball).simplices
    faces = np.where(np.linalg.det(ball[faces])[:, None] > 0, faces, faces[:, ::-1])
    surfaces = [
        {"id": layer, "sigma": sigma, "rr": centre + radius * ball, "tris": faces}
        | {"np": len(ball), "ntri": len(faces), "coord_frame": mne.io.constants.FIFF.FIFFV_COORD_MRI}
        for layer, radius, sigma in zip((1, 3, 4), radii, conductivities, strict=True)
    ]
    mne.write_bem_surfaces(tmp_path / "bem.fif", surfaces[::-1])
    mne.write_trans(tmp_path / "trans.fif", mne.Transform("mri", "head", template().to_head))
    head = read_conductor(tmp_path / "bem.fif", tmp_path / "trans.fif")
    info, sources_mm = average_from_evoked(eeg(smooth_eeg())).info, 0.7 * SOURCES_MM
    own = compute_lead_field(info, sources_mm, head)

    centre, to_head = apply_trans(template().to_head, centre), own.alignment.mni_to_head
    for channel in info["chs"]:
        offset = channel["loc"][:3] - centre
        channel["loc"][:3] = centre + radii[2] * offset / np.linalg.norm(offset)
    spheres = mne.make_sphere_model(centre, radii[2], None, np.divide(radii, radii[2]), conductivities)
    points = apply_trans(to_head, sources_mm / 1e3)
    space = mne.setup_volume_source_space(pos={"rr": points, "nn": np.ones_like(points)})
    exact = mne.make_forward_solution(info, None, space, spheres)["sol"]["data"].reshape(-1, 2, 3)
    exact = (exact - exact.mean(axis=0)) @ to_head[:3, :3] / own.alignment.scale
    assert np.linalg.norm(own.gain - exact) < 0.1 * np.linalg.norm(exact)
    with pytest.raises(InputError, match="three layers"):
        lead_field(info, sources_mm, replace(head, surfaces=head.surfaces[-1:]))
