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
    extras = {"torch": "torch", "tensors": "torch", "dask": "dask.array", "onnx": "skl2onnx"}
    for word, extra in extras.items():
        if word in name:
            pytest.importorskip(extra)
    module = importlib.import_module(f"sklearn_bitempered.{name}".removesuffix(".__init__"))
    assert doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0


@pytest.mark.parametrize("name", sklearn_bitempered.__all__)
def test_public_examples(name):
    """A public class names the package as its module, so the search of its own file skips it."""
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(sklearn_bitempered, name), module=False):
        assert runner.run(test).failed == 0
