"""Input past these limits is refused."""

MAX_NODES = 4096  # in one graph
MAX_SMILES_LENGTH = 20_000
MAX_RECIPE_BYTES = 256 * 1024
MAX_RECIPE_VALUES = 20_000  # with YAML aliases expanded
MAX_RECIPE_DEPTH = 20  # of nesting, and of `extends`
