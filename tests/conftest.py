import os
import signal

# Tests run two at a time, and OpenMP's idle threads spin.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import torch

from benchmarks import data as real
from zoo.cli import main


def pytest_addoption(parser):
    parser.addoption("--require-data", action="store_true", help="fail where real data is absent")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _fresh_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data(request):
    """The folder of real data, which is not part of the repository."""
    if not real.DATA.is_dir():
        stop = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        stop(f"no real data in {real.DATA}; set ZOO_DATA")
    return real.DATA


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns all that it printed."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr()) + str(stop.value.code or "")
        assert bool(stop.value.code) == fails, printed
        return printed

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
