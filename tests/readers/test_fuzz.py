"""Whatever the input, a parser gives a result or an error with a cure. EYEFOLD_FUZZ=5000 tries more."""

import io
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support import PIECES, TRIES, clinic_table, damaged, masks, read

from eyefold import EyefoldError
from eyefold.commands.config import leaves, set_key
from eyefold.commands.request import Request
from eyefold.readers.settings import DataSettings
from eyefold.readers.stacks import read_stack

fuzz = settings(
    max_examples=TRIES,
    deadline=timedelta(seconds=20),
    suppress_health_check=list(HealthCheck),
)
pytestmark = pytest.mark.usefixtures("capped_memory")
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(PIECES) | st.binary(max_size=4)),
    min_size=1,
    max_size=5,
)
text = st.text("ageiop_*[]{}(),=<>!'\"\\$:.-+ 0159é\n", max_size=14)


@cache
def clean(ending):
    buffer, table = io.BytesIO(), clinic_table(6)
    writers = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}
    writers[ending](buffer, index=False) if ending in writers else Image.fromarray(masks(1)[0]).convert("L").save(
        buffer, ending
    )
    return buffer.getvalue()


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "png", "tiff", "bmp", "jpeg"])
@fuzz
@given(edits=edits)
def test_damaged_files(ending, edits):
    path = damaged(f"damaged.{ending}", clean(ending), edits)
    try:
        found = read(path) if ending in ("csv", "xlsx", "parquet") else read_stack([path], DataSettings(), None).images
    except EyefoldError as error:
        assert "\n" in str(error)
    else:
        assert len(found)


@fuzz
@given(key=st.sampled_from(["where", "features", "exclude", "missing", "classes"]), value=text)
def test_odd_column_lists_and_criteria(key, value):
    Path("clinic.csv").write_bytes(clean("csv"))
    with suppress(EyefoldError):
        assert len(read("clinic.csv", **{key: (value,)}))


@fuzz
@given(key=st.sampled_from(["seed", "cv", "cv.folds", "data.where", "data.path", "model.options.a"]) | text, value=text)
def test_odd_overrides(key, value):
    config = {"seed": 0, "cv": {"folds": 5}, "data": {"where": [], "path": None}, "model": {"options": {}}}
    with suppress(EyefoldError):
        for name, each in Request.parse("train", ["-m", f"{key}={value}"]).combinations()[0][1].values.items():
            set_key(config, name, each)
        assert {"seed", "cv", "data", "model"} == {name.partition(".")[0] for name, _ in leaves(config)}
