import doctest
import importlib
from pathlib import Path

import pytest

import sklearn_bitempered

ROOT = Path(sklearn_bitempered.__file__).parent
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.rglob("*.py")
)


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    for word, extra in ("torch", "torch"), ("tensors", "torch"), ("dask", "dask.array"):
        if word in name:
            pytest.importorskip(extra)
    module = importlib.import_module(f"sklearn_bitempered.{name}".removesuffix(".__init__"))
    assert doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0
