"""Every formulation and example runs, with its own assertions, and draws."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
FORMULATIONS = sorted((ROOT / "formulations").glob("*.py"))
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
EXPECTED_OUTPUT_FILES = {
    "quickstart.py": ["quickstart.png"],
    "journal_figure.py": ["journal_figure.pdf"],
}


@pytest.fixture
def configure_headless_run(monkeypatch, tmp_path):
    plt.switch_backend("Agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("configure_headless_run")
@pytest.mark.parametrize("script", FORMULATIONS + EXAMPLES, ids=lambda path: path.stem)
def test_script_runs_and_draws(script, tmp_path, capsys):
    runpy.run_path(str(script), run_name="__main__")

    figures = [plt.figure(number) for number in plt.get_fignums()]
    assert figures
    for figure in figures:
        assert figure.axes
        assert all(ax.has_data() for ax in figure.axes)
        figure.draw_without_rendering()  # invalid mathtext in a label raises only when drawn

    output_files, stdout = [path.name for path in tmp_path.iterdir()], capsys.readouterr().out
    assert output_files == EXPECTED_OUTPUT_FILES.get(script.name, [])
    assert all(name in stdout for name in output_files)


def test_index_lists_every_formulation():
    index = (ROOT / "formulations" / "GALLERY_HEADER.rst").read_text(encoding="utf-8")
    assert FORMULATIONS
    assert [path.stem for path in FORMULATIONS if f":doc:`{path.stem}`" not in index] == []
