"""Two CPU processes against one."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import REPOSITORY, log_of, result_of, start_and_stop

import zoo

# 180 training rows in batches of 179: uneven shards, then one row for two processes
RUN = [
    "data.name=toy",
    f"plugins=[{REPOSITORY / 'tests/toy_datasets.py'}]",
    "model={layers: 2, width: 32}",
    "train={steps: 4, batch_size: 179, max_pairs: 1500, precision: fp32, log_every: 1, lr: 1e-5}",
]


def moments(folder):
    state = torch.load(Path(folder, "checkpoint.pt"), weights_only=True)
    return [each["exp_avg"] for each in state["learner"]["optimizers"][0]["state"].values()]


@pytest.mark.parametrize("launcher", ["devices", "torchrun"])
def test_the_same_gradients_losses_and_scores(launcher):
    alone = [sys.executable, "-m", "zoo.run", "quickstart", *RUN]
    subprocess.run([*alone, "out=one"], check=True)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    two = [*alone, "train.devices=2"] if launcher == "devices" else [*torchrun, *alone[1:]]
    printed = subprocess.run([*two, "out=two"], check=True, capture_output=True, text=True)
    assert printed.stderr.count("2 x cpu") == printed.stdout.count("Saved in") == 1
    # Adam's first moment is a weighted sum of the steps' gradients, the last with weight 0.1.
    torch.testing.assert_close(moments("two"), moments("one"), atol=1e-6, rtol=0)
    assert log_of("two") == [pytest.approx(line, abs=1e-5) for line in log_of("one")]
    for split, scores in result_of("one")["metrics"].items():
        assert result_of("two")["metrics"][split] == pytest.approx(scores, abs=1e-5)


def test_the_data_is_read_before_any_process_starts(cli, monkeypatch):
    monkeypatch.delattr("zoo.train.devices.run_in_processes")
    data = "data={name: file, file: absent.csv, targets: [y]}"
    assert "absent.csv" in cli("run", "quickstart", data, "train.devices=2", fails=True)


def test_resuming_with_another_number_of_devices():
    run = [
        "quickstart",
        *RUN[:3],
        "train={steps: 300, batch_size: 16, precision: fp32, eval_every: 150, log_every: 5}",
    ]
    stopped = start_and_stop(["run", *run, "train.devices=2", "out=run"], "run/metrics.jsonl")
    assert stopped.returncode == 143
    assert "Saved a checkpoint at step" in stopped.stderr
    assert len(log_of("run")) < 60
    subprocess.run([sys.executable, "-m", "zoo.run", *run, "out=run"], check=True)
    assert [line["step"] for line in log_of("run")] == list(range(5, 301, 5))
    assert result_of("run")["metrics"]["valid"]["mae"] < result_of("run")["trivial"]["valid"]["mae"]


def test_batch_norm_flag_and_a_workers_error():
    changes = [
        "data.limit=300",
        "model={name: gt, layers: 2}",
        "train={steps: 3, devices: 2, flag: {}}",
    ]
    assert zoo.run_recipe("quickstart", changes)["steps"] == 3
    with pytest.raises(zoo.ZooError, match="seed was 0 and is now 1"):
        zoo.run_recipe("quickstart", changes, seed=1)
