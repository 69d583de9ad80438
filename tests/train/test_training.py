from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import MOLECULES, TINY, batch_of, log_of, result_of, same_weights, small
from toy_datasets import toy

import zoo
from zoo.data.loader import Loader, shuffled_batches
from zoo.recipe import Flag, Train
from zoo.train.devices import start_fabric
from zoo.train.flag import perturbations
from zoo.train.learner import Learner
from zoo.train.schedules import learning_rate
from zoo.train.tasks import Task

TOY = ["data.name=toy", "model.layers=2", "model.width=32", "train.batch_size=32"]


def run(*overrides, out="run", base=TINY):
    return zoo.run_recipe("quickstart", [*base, *overrides], out=out)


def test_a_run_learns_and_leaves_its_folder(cli):
    printed = cli("run", "quickstart", *TINY, "data.limit=3000", "train.tensorboard=true")
    folder = Path("runs/quickstart")
    result = result_of(folder)
    assert result["metrics"]["test"]["mae"] < 0.6 * result["trivial"]["test"]["mae"]
    assert f"{result['metrics']['test']['mae']:.4f}" in printed
    assert result["metrics"]["valid"]["mae"] == min(
        line.get("valid_mae", 9) for line in log_of(folder)
    )
    assert list(folder.glob("tensorboard/events*"))
    assert zoo.run_recipe(folder / "recipe.yaml") == result
    predictions = zoo.load(folder / "model").predict(["CCCCCC", "O=Cc1ccccc1"])
    assert predictions.shape == (2, 1)
    assert 12 > predictions[0, 0] > predictions[1, 0] + 1 > 4  # in eV


@pytest.mark.parametrize(
    ("kind", "metric", "good"),
    [("regression", "mae", 0.6), ("binary", "rocauc", 0.9), ("multiclass", "accuracy", 0.8)],
)
def test_each_kind_of_task_learns_with_missing_labels(kind, metric, good):
    result = run(f"data.kind={kind}", "train.epochs=25", "train.lr=4e-3", base=TOY)
    score = result["metrics"]["valid"][metric]
    assert score < good if metric == "mae" else score > good
    predictions = zoo.load("run").predict(MOLECULES)
    assert predictions.shape == (len(MOLECULES), 2)
    assert kind == "regression" or predictions.min() >= 0


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_precisions(precision):
    run(
        f"train.precision={precision}",
        "train.steps=30",
        "train.log_every=10",
        "train.eval_every=30",
    )
    losses = [line["loss"] for line in log_of("run")]
    assert losses[-1] < losses[0]


def test_a_last_batch_of_one_and_a_native_dgl_model():
    rows = len(toy().rows("train"))
    for model in ("gin_vn", "attentive_fp"):
        result = run(
            f"model.name={model}",
            f"train.batch_size={rows - 1}",
            "train.epochs=1",
            out=model,
            base=TOY,
        )
        assert result["steps"] == 2
    with pytest.raises(zoo.ZooError, match="cpu and fp32"):
        run("model.name=attentive_fp", "train.precision=bf16")


def test_schedules():
    def rates(**keys):
        return [learning_rate(Train(steps=10, lr=1, **keys), step, 10) for step in range(1, 11)]

    assert rates(warmup=0.2) == pytest.approx([0.5, 1, *np.linspace(1, 0, 9)[1:]], abs=1e-8)
    assert rates(schedule="step", warmup=0, decay_every=0.3) == [1] * 3 + [0.5] * 3 + [0.25] * 3 + [
        0.125
    ]


def test_plateaus_lower_the_rate_and_then_stop_the_run():
    keys = "schedule=plateau warmup=0 lr=1e-30 min_lr=2e-31 patience=1 eval_every=1 steps=50"
    result = run(*(f"train.{key}" for key in keys.split()))
    assert [line["lr"] * 1e30 for line in log_of("run")] == pytest.approx(
        [1, 1, 1, 0.5, 0.5, 0.25, 0.25]
    )
    assert result["steps"] == 7


def test_early_stopping_keeps_the_best_weights():
    result = run("train.lr=0.3", "train.steps=200", "train.eval_every=1", "train.early_stop=3")
    scores = [line["valid_mae"] for line in log_of("run")]
    assert result["steps"] == result["best_step"] + 3 == len(scores)
    assert result["metrics"]["valid"]["mae"] == min(scores) < scores[-1]


def gradients(**keys):
    torch.manual_seed(0)
    data, train = toy(), Train(steps=1, batch_size=40, precision="fp32", **keys)
    model = small("graphormer_tiny", outputs=2)
    learner = Learner(start_fabric(train, False), model, data, Task.of(data), train)
    work = next(learner.batches(0, range(1)))
    learner.step(work, 0)
    return len(work[1]), [state["exp_avg"] for state in learner.optimizers[0].state.values()]


@pytest.mark.parametrize("keys", [{"accumulate": 3}, {"max_pairs": 300}, {"max_pairs": 1}])
def test_a_split_batch_has_the_whole_ones_gradient(keys):
    pieces, split = gradients(**keys)
    assert pieces >= 3
    torch.testing.assert_close(split, gradients()[1], atol=1e-6, rtol=1e-4)


def test_epochs_cover_every_row_in_a_new_order():
    batches = list(shuffled_batches(np.arange(10), 4, 0, range(6)))
    first, second = np.concatenate(batches[:3]), np.concatenate(batches[3:])
    assert sorted(first) == sorted(second) == list(range(10))
    assert first.tolist() != second.tolist()
    assert next(shuffled_batches(np.arange(10), 4, 0, range(4, 6))).tolist() == batches[4].tolist()


def test_workers_prepare_structure_and_change_nothing():
    data, model = toy(), small("graphormer_tiny")
    for ((_, batch),) in Loader(data.store, model, workers=2)(np.arange(40).reshape(10, 4)):
        ready = len(batch.computed)
        model(batch)
    assert ready == len(batch.computed) > 0
    run("train.steps=15", out="a")
    run("train.steps=15", "train.workers=2", out="b")
    assert same_weights("a", "b")


@pytest.mark.parametrize("radius", [0, 0.05])
def test_flag_climbs_the_loss(radius):
    model = small("gin").eval()
    batch, losses = model.prepare(toy().store.batch(np.arange(8))), []
    for delta in perturbations(Flag(passes=4, step_size=0.002, radius=radius), batch, model.width):
        losses.append(model(batch, delta).sum())
        losses[-1].backward()
        assert delta.norm(dim=1).max() <= (radius or 1) + 1e-6
    assert losses == sorted(losses)
    assert len(set(losses)) == 4


def test_flag_with_no_perturbation_is_plain_training():
    flagged = gradients(flag=Flag(passes=3, step_size=1e-12))[1]
    torch.testing.assert_close(flagged, gradients()[1], atol=1e-6, rtol=1e-4)


def test_pretraining_then_fine_tuning_with_a_new_head():
    chain = {"extends": "quickstart", "model": {"layers": 2, "width": 32}, "train.steps": 2}
    chain["pretrain"] = {**chain, "data.limit": 400}
    zoo.run_recipe(chain, ["data.name=toy", "data.kind=binary", "train.lr=1e-20"], out="run")
    before, after = (zoo.load(path).model.state_dict() for path in ("run/pretrain", "run"))
    assert (len(before["head.bias"]), len(after["head.bias"])) == (1, 2)
    torch.testing.assert_close(
        *({k: v for k, v in s.items() if "head." not in k} for s in (before, after))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.layers=3", "transformer.layers is 2 there and 3 here"),
        ("model.heads=4", "transformer.heads is 16 there and 4 here"),
        ("model.name=gcn", "encoder is transformer there and gcn here"),
        ("model.biases=[spatial]", "biases.path_edges.* has no place"),
        ("out=first", "init and out are both"),
    ],
)
def test_weights_that_do_not_fit_are_refused(change, message):
    run("train.steps=1", out="first")
    with pytest.raises(zoo.ZooError, match=message):
        zoo.run_recipe("quickstart", [*TINY, "init=first", change])


def test_an_ensemble_is_the_weighted_mean():
    run("train.steps=5", out="a")
    run("train.steps=5", "model.name=expc", out="b")
    members = [{"model": "a", "weight": 3}, {"model": "b"}]
    result = zoo.run_recipe(
        "ensemble_pcqm4m", ["data={name: qm9_gap, limit: 400}"], ensemble=members, out="c"
    )
    a, b, c = (zoo.load(name).predict(MOLECULES) for name in "abc")
    np.testing.assert_allclose(zoo.load("c").predict(batch_of(MOLECULES)), c, atol=1e-5)
    np.testing.assert_allclose(c, (3 * a + b) / 4)
    assert result["parameters"] == result_of("a")["parameters"] + result_of("b")["parameters"]
