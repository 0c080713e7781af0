import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import eyefold
from eyefold import EyefoldError, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = pytest.mark.usefixtures("no_figures")


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_extending_page_runs():
    eyefold.write_synthetic_cohort(Path("synthetic"), scans=1)
    for language, text in blocks("extending.md"):
        if language == "sh":
            for line in text.splitlines():
                cli.run(shlex.split(line)[1:])
        else:
            name, content = text.removeprefix("# ").split("\n", 1)
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)
    assert len(pd.read_csv("small_heatmaps/heatmaps.csv")) == len(pd.read_csv("neighbours.csv")) == 40
    assert eyefold.open_run("small", trust=True).model().members[0].scorers[0].network().backbone[0].out_channels == 16
    for run, data in (("small", "synthetic/masks"), ("neighbours", "synthetic/clinic.csv")):
        with pytest.raises(EyefoldError, match="trust=true"):
            eyefold.open_run(run).predict(data)


def test_the_python_page_runs_and_lists_every_public_name(capsys):
    exec(blocks("python.md")[0][1], {})
    assert "probability_glaucoma" in capsys.readouterr().out
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert all(re.search(rf"`(eyefold\.)?{name}\b", page) and getattr(eyefold, name) for name in eyefold.__all__)


def test_the_mixture_example_runs(capsys):
    exec(blocks("clustering.md")[0][1], {})
    assert capsys.readouterr().out.startswith("VEV 2")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([^)#:]+)[#)]", text))
