"""Every snippet of the README and the manual runs, and prints what the page says it does."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hullopt as ho

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
PAGES = {
    page.name: snippets
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (snippets := SNIPPET.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_snippets_print_documented_output(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "snippet"}
    for code, shown in PAGES[page]:
        exec(code, names)
        assert capsys.readouterr().out == shown


def test_the_api_page_lists_every_public_name():
    listed = set((ROOT / "docs/api.rst").read_text(encoding="utf-8").split())
    public = set(ho.__all__) - {"models", "plot"}
    public |= {
        f"{name}.{each}" for name in ("models", "plot") for each in getattr(ho, name).__all__
    }
    assert public <= listed
