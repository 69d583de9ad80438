"""The built-in datasets. Each is a function from the recipe's `data` keys to a `Dataset`."""

from zoo.data.datasets import dgl_datasets, ogb_mol, own_file, pcqm4m, qm9, tu  # noqa: F401
