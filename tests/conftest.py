import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import TINY_NETWORK

import eyefold

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
os.environ["WANDB_MODE"] = "offline"


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small run's time; tests that do not look at figures can skip it."""
    monkeypatch.setattr("eyefold.report.page.render", lambda *_: {"svg": b"<svg/>"})


@pytest.fixture
def capped_memory(request):
    """On Linux, the test may take 2 GB."""
    if sys.platform == "linux":
        import resource

        limits, pages = resource.getrlimit(resource.RLIMIT_DATA), int(Path("/proc/self/statm").read_text().split()[5])
        resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + 2 * 10**9, limits[1]))
        request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_DATA, limits))


@pytest.fixture(scope="session")
def cups(tmp_path_factory):
    return eyefold.write_synthetic_cohort(
        tmp_path_factory.mktemp("cups"), patients=18, scans=2, separation=2.5, canvas=(50, 90)
    )


@pytest.fixture(scope="session")
def other_cups(tmp_path_factory):
    return eyefold.write_synthetic_cohort(
        tmp_path_factory.mktemp("other"), 12, 2, seed=1, separation=2.5, canvas=(50, 90)
    )


@pytest.fixture(scope="session")
def image_run(cups, tmp_path_factory):
    return eyefold.train(*TINY_NETWORK, data=cups / "masks", out=tmp_path_factory.mktemp("runs") / "image")


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    from support import clinic_table

    path = tmp_path_factory.mktemp("clinic") / "clinic.csv"
    clinic_table(120).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def table_run(clinic, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "table"
    return eyefold.train("cv.test=0.2", "report.by=[sex,age]", "report.prevalence=0.03", data=clinic, out=out)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("no Chromium is installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)
