import os
import signal

# Tests run two at a time, and OpenMP's idle threads spin.
os.environ["OMP_NUM_THREADS"] = "1"

import pandas as pd
import pytest
import torch
from helpers import small_pcqm, write_ogb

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


@pytest.fixture(scope="session")
def root(data, tmp_path_factory):
    """A little of every dataset. ToxCast stands in for MolPCBA's sparse labels."""
    root = tmp_path_factory.mktemp("root")
    small_pcqm(root, 1, 60), small_pcqm(root, 2, 60), real.write_zinc(root / "zinc", 20)
    toxcast = pd.read_csv(data / "moleculenet/toxcast.csv.gz").set_index("smiles")
    toxcast = toxcast[toxcast.count(axis=1) > 400].iloc[:100, :128]
    write_ogb(root / "ogbg_molpcba", toxcast.index, toxcast.loc[:, toxcast.count() > 50].values)
    hiv = pd.read_csv(data / "moleculenet/HIV.csv.gz").groupby("HIV_active").head(30)
    write_ogb(root / "ogbg_molhiv", hiv["smiles"], hiv["HIV_active"].values)
    return root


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
