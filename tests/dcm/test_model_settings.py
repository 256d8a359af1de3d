import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from alzmodels.dcm.network import Network
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.timing import Sampling, time_operators
from alzmodels.errors import InputError

PAIR = {"sources": {"a": (-40, 0, 0), "b": (40, 0, 0)}, "forward": ["a -> b"], "inputs": ["a"]}


def test_connections_are_indexed_by_target_then_origin():
    network = Network(**PAIR)

    assert network.mask(["a->b"]).tolist() == [[False, False], [True, False]]
    assert network.mask([" a <-> b "]).tolist() == [[False, True], [True, False]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forward": ["a to b"]}, "as 'a -> b'"),
        ({"forward": ["a -> c"]}, "no source 'c'"),
        ({"inputs": ["A"]}, "Did you mean 'a'"),
        ({"forward": ["b -> a"]}, "No path leads from an input to 'b'"),
        ({"modulated": ["b -> a"]}, "must also be listed"),
        ({"sources": {"a": (-0.04, 0, 0), "b": (0.04, 0, 0)}}, "MNI millimetres"),
        ({"sources": {"a": (40, 0, 0), "b": (40, 0, 0)}}, "share a position"),
    ],
)
def test_a_faulty_network_is_refused(change, message):
    with pytest.raises(ValidationError, match=message):
        DcmOptions(network=PAIR | change)


def test_a_full_name_outranks_its_kind():
    options = DcmOptions(priors={"blockade:left_ipc": {"sd": 0.5}, "blockade": {"mean": 0.1, "sd": 0.25}})

    prior = neural_prior(options).marginal(["blockade:left_ipc", "blockade:right_ipc", "background"])

    assert prior.sd.tolist() == [0.5, 0.25, 0.125]
    assert prior.mean.tolist() == [0.1, 0.1, 0]


@pytest.mark.parametrize(
    ("name", "message"),
    [("blokade", "Did you mean 'blockade'"), ("forward_ampa:left_ipc->right_ipc", "no parameter")],
)
def test_a_prior_on_no_parameter_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        neural_prior(DcmOptions(priors={name: {"sd": 1}}))


def test_too_large_a_model_is_refused():
    sources = {f"s{number}": (4 * number, 10, 0) for number in range(24)}
    network = Network(
        sources=sources, lateral=[f"{a} -> {b}" for a in sources for b in sources], inputs=["s0"]
    )

    with pytest.raises(InputError, match="the limit is 1500"):
        neural_prior(DcmOptions(network=network))


def test_a_design_must_match_the_conditions():
    with pytest.raises(InputError, match="each of the 2 conditions"):
        DcmOptions(design=[[2], [1], [0]]).effects(2)


@given(rate_hz=st.floats(200, 2000), first_ms=st.floats(-130, 10), last_ms=st.floats(150, 335))
def test_data_and_prediction_are_filtered_alike(rate_hz, first_ms, last_ms):
    sampling = Sampling(first_ms, last_ms, round((last_ms - first_ms) * rate_hz / 1000), 300, 40)
    operators = time_operators(sampling)

    def response(times_ms):
        return np.exp(-(((times_ms - 120) / 30) ** 2))

    from_model = operators.from_simulated @ response(2.0 * np.arange(operators.from_simulated.shape[1]))

    np.testing.assert_allclose(
        from_model, operators.from_recorded @ response(sampling.recorded_ms), atol=2e-3
    )
