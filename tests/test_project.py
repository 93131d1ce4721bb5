"""The shape of the source tree. The order of its layers is checked by import-linter."""

import ast
import graphlib
import importlib.util
from collections import Counter

import pytest
from source_tree import MODULES, PROJECT

import retinue


def imports_of(module):
    """The project's modules that one imports, in functions and under TYPE_CHECKING too."""
    path = MODULES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    stub = path.with_suffix(".pyi")  # lists what a package imports lazily
    source = "\n".join(file.read_text("utf-8") for file in (path, stub) if file.exists())
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{parent}.{alias.name}" for alias in node.names]
            found.update(name if name in MODULES else parent for name in names)
    return found & MODULES.keys()


def test_there_is_no_circle_of_imports():
    try:
        graphlib.TopologicalSorter({module: imports_of(module) for module in MODULES}).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_no_two_source_files_share_a_name():
    names = Counter(path.name for path in MODULES.values() if path.stem != "__init__")
    assert [name for name, count in names.items() if count > 1] == []


def test_no_submodule_hides_a_public_name():
    """Importing retinue.fit, were there such a module, would replace the function."""
    assert [name for name in retinue.__all__ if f"retinue.{name}" in MODULES] == []


def test_every_package_is_shipped():
    """One left off the list would import from a checkout, and be missing from a wheel."""
    folders = {
        name if path.stem == "__init__" else name.rpartition(".")[0]
        for name, path in MODULES.items()
    }
    settings = PROJECT["tool"]["setuptools"]
    assert set(settings["packages"]) == folders | set(settings["package-data"])
