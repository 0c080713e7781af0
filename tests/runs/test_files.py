import errno
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyefold import EyefoldError
from eyefold.runs.files import read_table, write_table, write_text


@given(st.lists(st.text("=+-@' ,\"é07NA", max_size=5), min_size=1, max_size=5))
def test_any_text_survives_a_table(texts):
    table = pd.DataFrame({"patient": pd.Series(texts, dtype="str"), "value": -0.1})
    write_table(Path("t.csv"), table)
    pd.testing.assert_frame_equal(read_table(Path("t.csv"), ["patient"]), table)


def test_cells_that_look_like_formulas_stay_text():
    write_table(Path("t.csv"), pd.DataFrame({"=name": ["=1+1", "+A1", "-A1", "@SUM(A1)", "-1"]}))
    assert Path("t.csv").read_text().split() == ["'=name", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "-1"]


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(Path("a.txt"), "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(EyefoldError, match=r"(?s)a.txt: No space left.*Free some space"):
        write_text(Path("a.txt"), "new")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
