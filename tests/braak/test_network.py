import numpy as np
import pytest

from alzmodels.braak.learning import training
from alzmodels.braak.learning.network import HIDDEN_UNITS, Networks
from alzmodels.braak.learning.training import Batches, Trainer

INPUTS = 22  # as in the synthetic study, so that the tests share compiled programs


def keras_twin(networks, index, rate, features):
    """A plain Keras model with one network's weights. Its dropout masks are inputs, so as to be ours."""
    import keras

    inputs = [keras.Input((width,)) for width in (features, *HIDDEN_UNITS)]
    activity = inputs[0]
    for units, mask in zip(HIDDEN_UNITS, inputs[1:], strict=True):
        activity = keras.layers.BatchNormalization()(keras.layers.Dense(units, "relu")(activity)) * mask
    model = keras.Model(inputs, keras.layers.Dense(1)(activity))
    model.compile(keras.optimizers.Adam(rate), "mae")
    for variable, values in zip(model.trainable_weights, networks.layers(), strict=True):
        variable.assign(values[index].ravel()[: np.prod(variable.shape)].reshape(variable.shape))
    return model


def test_the_batched_network_follows_keras_step_for_step():
    rng = np.random.default_rng(0)
    features, target = rng.standard_normal((28, 9)), rng.standard_normal(28)
    rates, followed = np.array([0.05, 0.003, 0.02]), 1
    trainer = Trainer(Networks.start(3, INPUTS, rng), rates, features, target, stack=10)
    twin = keras_twin(trainer.networks, followed, rates[followed], features=9)
    start = trainer.networks.predict(features)[followed]
    no_dropout = [np.ones((28, units)) for units in HIDDEN_UNITS]

    for _ in range(3):  # epochs, each of which ends in a short batch
        batches = Batches.draw(28, 28, 6, 3, rng)
        trainer.advance(np.arange(3), batches)
        for rows, size, bits in zip(
            batches.rows[:, followed], batches.sizes, batches.dropout_bits[:, followed], strict=True
        ):
            masks = np.split(
                2.0 * (bits >> np.arange(size)[:, None] & 1), np.cumsum(HIDDEN_UNITS)[:-1], axis=1
            )
            twin.train_on_batch([features[rows[:size]], *masks], target[rows[:size]])
        for variable, ours in zip(twin.trainable_weights, trainer.networks.layers(), strict=True):
            theirs = variable.numpy().ravel()
            np.testing.assert_allclose(ours[followed].ravel()[: theirs.size], theirs, atol=2e-4)
        predicted = trainer.networks.predict(features)[followed]
        np.testing.assert_allclose(predicted, np.ravel(twin([features, *no_dropout])), atol=2e-5)

    assert np.abs(predicted - start).max() > 5e-3


def test_an_epoch_shows_each_row_once_and_drops_half_of_the_units():
    batches = Batches.draw(28, 28, 6, 4, np.random.default_rng(0))

    assert batches.sizes.tolist() == [6, 6, 6, 6, 4]
    for network in range(4):
        assert sorted(batches.rows[:, network].ravel()[:28]) == list(range(28))
    kept = batches.dropout_bits[..., None] >> np.arange(32) & 1
    np.testing.assert_allclose(kept.mean(axis=(0, 1, 2)), 0.5, atol=0.05)


def test_early_stopping_waits_out_its_patience_and_restores_the_best_epoch(monkeypatch):
    rng = np.random.default_rng(1)
    features, target = rng.standard_normal((30, INPUTS)), rng.normal(25, 3, 30)
    history, advance = [[], [], []], Trainer.advance

    def watched(self, which, batches):
        advance(self, which, batches)
        assert batches.rows.max() < 28
        errors = np.abs(self.networks.predict(features[28:]) - target[28:]).mean(axis=1)
        for network in which:
            history[network].append(errors[network])

    monkeypatch.setattr(Trainer, "advance", watched)
    best = training.train_as_published(features, target, np.array([0.01, 0.03, 0.05]), INPUTS, rng)

    for errors, predicted in zip(history, best.predict(features[28:]), strict=True):
        assert len(errors) == min(np.argmin(errors) + 21, 200)
        assert np.abs(predicted - target[28:]).mean() == pytest.approx(min(errors), abs=1e-4)


def test_the_rate_search_passes_over_a_rate_that_cannot_learn(monkeypatch):
    rng = np.random.default_rng(2)
    features = rng.standard_normal((120, 2))
    monkeypatch.setattr(training, "PAPER_RATES", np.array([1e-7, 0.01, 1e-6]))
    held_out = np.arange(120) % 2 == np.arange(2)[:, None]

    assert training.search_rate(features, features[:, 0], held_out, INPUTS, rng) == 0.01


def test_a_network_learns_nothing_from_its_held_out_rows():
    rng = np.random.default_rng(3)
    features, target, held_out = (
        rng.standard_normal((40, 3)),
        rng.standard_normal(40),
        np.arange(40) % 2 == [[0], [1]],
    )

    before, after = (
        training.train_by_recipe(
            features, values, np.full(2, 0.01), held_out, INPUTS, np.random.default_rng(0)
        )
        for values in (target, target + 5 * held_out[0])
    )

    assert (before.weights == after.weights).all(axis=1).tolist() == [True, False]
