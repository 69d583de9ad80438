import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import REPOSITORY, result_of, same_weights

LEVELS = [
    {"graph", "kernels"},
    {"models", "data"},
    {"train"},
    {"tables", "infer"},
    {"run", "own_data"},
    {"cli"},
]


def test_imports_point_one_way():
    level = {name: number for number, names in enumerate(LEVELS) for name in names}
    wrong = []
    for path in (REPOSITORY / "zoo").rglob("*.py"):
        home = path.relative_to(REPOSITORY / "zoo").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("zoo."):
                other = node.module.split(".")[1]
                above = level.get(other, -1) - level.get(home, -1)
                if other in level and other != home and above >= 0:
                    wrong.append((home, other))
    entry_points = {"__init__", "__main__"}
    assert {pair for pair in wrong if pair[0] not in entry_points} == {
        ("run", "cli"),
        ("own_data", "run"),
    }


def test_importing_prints_writes_and_connects_nothing(tmp_path):
    code = """
import sys
def refuse(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments
sys.addaudithook(refuse)
import zoo, dgl, ogb, threading
zoo.build, zoo.from_smiles
assert threading.active_count() == 1
"""
    env = {key: value for key, value in os.environ.items() if key != "DGLBACKEND"} | {
        "HOME": str(tmp_path)
    }
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_a_built_wheel_runs_the_quickstart_from_any_folder():
    skipped = shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "*.egg-info")
    shutil.copytree(REPOSITORY, "source", ignore=skipped)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "./source"], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target=site", *Path().glob("*.whl")], check=True
    )
    shutil.rmtree("source")
    for folder in ("kernels", "graph", "data"):  # as if read-only, which binds root too
        shutil.rmtree(f"site/zoo/{folder}/__pycache__", ignore_errors=True)
        Path(f"site/zoo/{folder}/__pycache__").touch()
    env = os.environ | {
        "PYTHONPATH": str(Path("site").resolve()),
        "XDG_CACHE_HOME": str(Path("home").resolve()),
    }
    changes = ["data.limit=200", "train={steps: 2, batch_size: 4, precision: fp32}"]
    subprocess.run(
        [sys.executable, "site/bin/zoo", "run", "quickstart", *changes], env=env, check=True
    )
    assert result_of("runs/quickstart")["steps"] == 2
    # That run compiled its kernels, and this one loads them.
    subprocess.run(
        [sys.executable, "site/bin/zoo", "run", "quickstart", *changes, "out=again"],
        env=env,
        check=True,
    )
    assert same_weights("runs/quickstart", "again")
    assert sys.platform != "linux" or list(Path("home/numba").rglob("attention_cpu.*.nbc"))
    assert Path("site/zoo/recipes/tables/table1.yaml").exists()


def test_make_says_how_to_get_python():
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(REPOSITORY / name, name)
    done = subprocess.run(["make", "setup", "PYTHON=false"], capture_output=True, text=True)
    assert done.returncode
    assert "zoo needs Python 3.11 or 3.12" in done.stderr


def test_list(cli):
    printed = cli("list")
    for name in ("graphormer_small", "path_edges", "ogbg-molhiv", "table5_qm9"):
        assert f"  {name} " in printed
    assert "qm9_gap" not in cli("list", "models")
