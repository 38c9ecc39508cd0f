import doctest
import importlib
import pkgutil

import pytest

import sklearn_bitempered

MODULES = [module.name for module in pkgutil.iter_modules(sklearn_bitempered.__path__)]
EXTRAS = {"torch": "torch", "dask": "dask.array", "_dask_rows": "dask.array"}


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    if name in EXTRAS:
        pytest.importorskip(EXTRAS[name])
    module = importlib.import_module(f"sklearn_bitempered.{name}")
    assert doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0
