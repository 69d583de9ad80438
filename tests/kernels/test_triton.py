"""What can be known of the GPU path without a GPU."""

import contextlib
import os
import subprocess
import sys

import pytest
import torch
from helpers import MOLECULES, REPOSITORY, batch_of, small

import zoo


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is for Linux")
@pytest.mark.parametrize("mode", ["interpret", "80", "90"])
def test_the_kernel_agrees_in_the_interpreter_and_compiles(mode, tmp_path):
    env = {"TRITON_INTERPRET": str(int(mode == "interpret")), "TRITON_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "tests.kernels.triton_checks", mode]
    subprocess.run(command, env=os.environ | env, cwd=REPOSITORY, check=True)


@pytest.mark.parametrize("name", sorted(set(zoo.list_models()) - {"attentive_fp"}))
def test_a_step_stays_on_its_device_and_never_reads_it(name, monkeypatch):
    """Meta tensors have no values, so anything that would make the host wait raises."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    model = small(name).to("meta")
    model(batch_of(MOLECULES)).sum().backward()
    assert next(model.parameters()).grad.is_meta
