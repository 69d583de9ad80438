"""The metadata is in pyproject.toml. This puts recipes/ inside the installed package."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["zoo*"]), "zoo.recipes", "zoo.recipes.tables"],
    package_dir={"zoo.recipes": "recipes"},
    package_data={"": ["*.yaml", "*.csv.xz", "*.md", "py.typed"]},
)
