"""The code of the README and of the two guides runs, and prints what the page shows."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
# A block of code, and the block of its output if one follows at once.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
NUMBER = r"(-?\d+(?:,\d{3})*(?:\.\d+)?%?)"


def as_figure(text):
    """Return a printed number, with room for other versions of the libraries and other CPUs."""
    value = as_float(text)
    if "." in text or "%" in text:
        return pytest.approx(value, rel=0.1 if abs(value) > 1 else 0, abs=0.03)
    return pytest.approx(value, rel=0.25, abs=15)  # a count of rows


def as_float(text):
    return float(text.strip("%").replace(",", "")) / (100 if "%" in text else 1)


def assert_shows(shown, printed):
    """The words must be the same, and the numbers close. Three dots stand for any text."""
    parts = re.split(NUMBER, " ".join(shown.split()))
    words = [re.escape(part).replace(re.escape("..."), ".*?") for part in parts[::2]]
    match = re.fullmatch(NUMBER.join(words), " ".join(printed.split()))
    assert match, f"The page shows\n{shown}\nbut the code prints\n{printed}"
    assert [*map(as_float, match.groups())] == [*map(as_figure, parts[1::2])], printed


@pytest.mark.filterwarnings("error::UserWarning", "ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "pages", ["README.md", "docs/classifier.md docs/estimators.md", "docs/audit.md"]
)
def test_the_code_runs_and_prints_what_is_shown(pages, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in pages.split())
    examples = EXAMPLE.findall(text)
    assert any(shown for _, shown in examples)
    namespace = {}
    for code, shown in examples:
        exec(compile(code, pages, "exec"), namespace)
        assert_shows(shown, capsys.readouterr().out)


@pytest.mark.parametrize(
    "printed", ["recall 0.80 of 100", "accuracy 0.90 of 100", "recall 0.90 of 7"]
)
def test_stale_output_is_noticed(printed):
    assert_shows("recall 0.90 ... 100", "recall  0.91 of 104\n")
    with pytest.raises(AssertionError):
        assert_shows("recall 0.90 ... 100", printed)
