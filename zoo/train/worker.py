"""One of the processes that `train.devices=N` starts: worker RECIPE ERROR_FILE PARENT_PID."""

import json
import os
import signal
import sys
from pathlib import Path

from zoo import recipe_files
from zoo.errors import Interrupted, ZooError
from zoo.processes import exit_with_parent
from zoo.recipe import Recipe
from zoo.train.experiment import run_training

if __name__ == "__main__":
    recipe_file, error_file, parent = sys.argv[1:]
    exit_with_parent(int(parent))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on, as SIGTERM
    status = 0
    try:
        run_training(Recipe.parse(recipe_files.read(recipe_file, {})))
    except (ZooError, OSError, Interrupted) as error:
        with Path(error_file).open("a", encoding="utf-8") as file:
            file.write(json.dumps(str(error)) + "\n")
        status = 0 if isinstance(error, Interrupted) else 1
    sys.stdout.flush()
    os._exit(status)  # gloo's threads can abort the interpreter as it shuts down
