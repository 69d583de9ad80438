"""What it takes for DGL and ogb to import quietly and offline. It must run before either."""

import os
import sys
from types import ModuleType

# Otherwise DGL prints a notice and writes ~/.dgl/config.json.
os.environ.setdefault("DGLBACKEND", "pytorch")
# DGL 2.1's graphbolt needs a binary built for each torch version; nothing here uses it.
sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
# With this package, importing ogb asks the network for ogb's latest version.
sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
