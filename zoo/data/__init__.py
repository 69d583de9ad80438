"""From SMILES, OGB's files or DGL's datasets to a store, and from there to batches."""
