from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from support import clinic_table, read, real_data

from eyefold import EyefoldError
from eyefold.readers.cells import parse_numbers
from eyefold.readers.labels import choose_classes
from eyefold.readers.settings import DataSettings
from eyefold.readers.tables import Table, read_table

TABLE = (
    clinic_table(20)
    .assign(patient=np.repeat([f"{number:03}" for number in range(20)], 2))
    .rename(columns={"rnfl": "RNFL µm"})
)
CLEAN = TABLE.to_csv(index=False)


def written(text, name="table.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def saved(name, write):
    write(name)
    return name


def old_workbook(name):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for (row, column), value in np.ndenumerate(np.vstack([TABLE.columns, TABLE.astype(object).fillna("")])):
        sheet.write(row, column, value)
    workbook.save(name)


VARIANTS = {
    "semicolons and decimal commas": lambda: written(TABLE.to_csv(index=False, sep=";", decimal=",")),
    "quoted decimal commas": lambda: written(TABLE.to_csv(index=False, decimal=",")),
    "tabs in UTF-16": lambda: written(TABLE.to_csv(index=False, sep="\t"), "table.TSV", "utf-16"),
    "BOM and CRLF": lambda: written(CLEAN.replace("\n", "\r\n"), encoding="utf-8-sig"),
    "Windows encoding": lambda: written(CLEAN, encoding="cp1252"),
    "title": lambda: written("Glaucoma clinic, 2024\nExported:,today\n\n" + CLEAN),
    "sep line": lambda: written("sep=;\n" + TABLE.to_csv(index=False, sep=";")),
    "empty rows and columns": lambda: written("".join(f",{line},,\n,,,,\n" for line in CLEAN.splitlines())),
    "units row": lambda: written(CLEAN.replace("\n", "\n,,,years,,µm,mmHg,µm\n", 1)),
    "repeated header": lambda: written(TABLE[:9].to_csv(index=False) + TABLE[9:].to_csv(index=False)),
    "row numbers": lambda: written(TABLE.to_csv()),
    "spaces": lambda: written(CLEAN.replace(",", " , ")),
    "missing as N/A": lambda: written(TABLE.to_csv(index=False, na_rep="N/A")),
    "missing as a dash": lambda: written(TABLE.to_csv(index=False, na_rep="-")),
    "eyes spelt out": lambda: written(CLEAN.replace(",OD,", ",Right,").replace(",OS,", ",l,")),
    "percent signs": lambda: written(TABLE.assign(cct=TABLE["cct"].astype("str") + "%").to_csv(index=False)),
    "stray capitals": lambda: written(CLEAN.replace("glaucoma", "Glaucoma", 3).replace(",F,", ",f,", 2)),
    "xlsx": lambda: saved("t.xlsx", lambda name: TABLE.to_excel(name, index=False, startrow=2, startcol=1)),
    "xls": lambda: saved("t.xls", old_workbook),
    "parquet": lambda: saved("t.parquet", TABLE.to_parquet),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_equals_the_clean_one(variant):
    clean, other = read(written(CLEAN, "clean.csv")), read(VARIANTS[variant]())
    assert other.features == ("age", "sex", "RNFL µm", "iop", "cct")
    assert other.rows["patient"].iloc[14] == "007"
    assert other.fingerprint() == clean.fingerprint()
    np.testing.assert_array_equal(other.columns["iop"], TABLE["iop"])


@pytest.mark.parametrize("word", ["sévère modéré", "Bië Sübü-Loçnôbä", "ciężka płeć", "緑内障"])
def test_utf8_is_never_taken_for_another_encoding_and_a_guess_is_called_one(word):
    cohort = read(written(CLEAN.replace("glaucoma", word)), positive=word)
    assert cohort.classes[1] == word
    assert "is a guess" not in " ".join(cohort.provenance.notes)
    assert "is a guess" in " ".join(read(written(CLEAN, encoding="cp1252")).provenance.notes)


def test_the_quick_way_with_plain_numbers_equals_the_careful_one(monkeypatch):
    def outcome(table, name):
        try:
            return table.is_numeric(name), str(table.numbers(name).tolist())
        except EyefoldError as error:
            return table.is_numeric(name), str(error)

    random, cells = np.random.default_rng(0), ["7", "-0.5", "1.234", "2,5", "9,999", "999", "", "NA", "1e3", "x"]
    for _ in range(30):
        grid = pd.DataFrame(random.choice(random.choice(cells, 4), (3, 3)), columns=list("abc"), dtype="str")
        settings = DataSettings(decimal=random.choice([None, None, "point", "comma"]), missing=("999",))
        quick = [outcome(Table("t", grid, settings), name) for name in grid]
        with monkeypatch.context() as patch:
            patch.setattr(Table, "_as_plain", lambda *_: None)
            assert quick == [outcome(Table("t", grid, settings), name) for name in grid]


def test_two_header_rows_with_merged_cells():
    workbook = openpyxl.Workbook()
    for row in [["Patient", "RNFL", None, "IOP"], [None, "S", "I", None], *([n, 100 + n, 90, "/"] for n in range(5))]:
        workbook.active.append(row)
    for cells in ("A1:A2", "B1:C1", "D1:D2"):
        workbook.active.merge_cells(cells)
    workbook.save("t.xlsx")
    table = read_table(Path("t.xlsx"), DataSettings())
    assert list(table.cells.columns) == ["Patient", "RNFL S", "RNFL I", "IOP"]
    assert table.numbers("RNFL S").to_dict() == {3: 100, 4: 101, 5: 102, 6: 103, 7: 104}


def test_the_grape_workbook_opens_as_published():
    path = real_data("tables/VF and clinical information.xlsx")
    cohort = read(path, label="Progression Status MD")
    assert (len(cohort), cohort.patients.max() + 1) == (263, 144)
    assert {"OCT RNFL thickness Mean", "VF 60"} <= set(cohort.features)
    assert len(read_table(path, DataSettings(sheet="follow-up")).cells) == 1115


@given(st.floats(-1e7, 1e7), st.sampled_from(["{:.2f}", "{:,.2f}", "{:.4e}"]), st.booleans())
def test_numbers_survive_either_decimal_mark(value, form, comma):
    text = form.format(value)
    cells = pd.Series([text.translate(str.maketrans(".,", ",.")) if comma else text], dtype="str")
    assert parse_numbers(cells, "point")[0] == pytest.approx(float(text.replace(",", "")), rel=1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(str(TABLE["cct"][15]), "n/m"), r'(?s)row 17: cct is "n/m", not a number.*data.missing=\[n/m\]'),
        ('diagnosis,a\n0,"1,234"\n1,"2,345"\n0,7\n', r'(?s)row 2: a is "1,234".*data.decimal'),
        (CLEAN.replace("iop", "cct"), 'has 2 columns named "cct"'),
        (CLEAN.replace("\n003,OD", '\n"003,OD'), "row 8: a quotation mark"),
        (CLEAN.replace("\n003,OD", "\n003,OD,x"), "row 8: .* without a name"),
        (CLEAN.replace("\n003,OD", "\n,OD"), "row 8: patient is empty"),
        (CLEAN.replace("diagnosis", "outcome"), r"(?s)data.label.*outcome"),
        (CLEAN.replace("normal", "tie", 1), r"(?s)3 classes.*tie \(1\).*data.classes"),
        (CLEAN.splitlines()[0], "no rows below its header"),
        ("", "is empty"),
        (",".join(map(str, range(10_001))), "above the limit of 10,000"),
    ],
    ids=lambda value: value[-25:],
)
def test_bad_tables_get_one_clear_error(text, message):
    with pytest.raises(EyefoldError, match=message):
        read(written(text))


def test_a_file_above_a_gigabyte_is_refused_unread():
    with Path("big.csv").open("wb") as file:
        file.truncate(1_100_000_000)
    with pytest.raises(EyefoldError, match="above the limit of 1 GB"):
        read("big.csv")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(EyefoldError, match=f"{name} cannot be opened"):
        read(written("PK nonsense", name))


@pytest.mark.parametrize(
    ("healthy", "diseased"),
    [
        ("normal", "Glaucoma"),
        ("0", "1"),
        ("N", "Y"),
        ("control", "AMD"),
        ("FALSE", "TRUE"),
        ("non-glaucoma", "glaucoma"),
    ],
)
def test_obvious_diseases_need_no_positive(healthy, diseased):
    assert choose_classes(pd.Series([diseased, healthy]), DataSettings(), "t") == (healthy, diseased)


@pytest.mark.parametrize(("values", "column"), [(["A", "B"], ""), (["1", "2"], ""), (["0", "1"], "Healthy")])
def test_alphabetical_order_never_decides(values, column):
    with pytest.raises(EyefoldError, match=r"data\.positive"):
        choose_classes(pd.Series(values), DataSettings(), "t", column)
    assert choose_classes(pd.Series(values), DataSettings(positive=values[0]), "t", column)[1] == values[0]


def test_ids_dates_and_free_text_are_features_only_when_asked():
    extra = {
        "scan_id": range(900, 940),
        "No": range(40),
        "seen": [f"2024-01-{n % 9 + 10}" for n in range(40)],
        "story": [f"a {n}" for n in range(40)],
    }
    path = written(TABLE.assign(**extra).to_csv(index=False))
    assert read(path).features == ("age", "sex", "RNFL µm", "iop", "cct")
    assert read(path, features=("scan_id", "RNFL*")).features == ("scan_id", "RNFL µm")
    assert read(path, exclude=("?c?", "SEX")).features == ("age", "RNFL µm", "iop")
    with pytest.raises(EyefoldError, match="cannot be a feature"):
        read(path, features=("diagnosis",))


def test_criteria_leave_rows_out_on_the_record():
    cohort = read(written(CLEAN), where=("Age>=50 and sex=f", "eye!=left"))
    assert len(cohort) == len(TABLE.query("age >= 50 and sex == 'F' and eye == 'OD'"))
    assert len(cohort) + sum(len(each.rows) for each in cohort.provenance.exclusions) == 40
    with pytest.raises(EyefoldError, match="not a criterion"):
        read(written(CLEAN), where=("__import__('os')",))


def test_sentinels_and_impossible_values_are_pointed_out():
    table = TABLE.copy()
    table.loc[3, "cct"], table.loc[5, "age"] = 999, 430
    notes = " ".join(read(written(table.to_csv(index=False))).provenance.notes)
    assert "cct is 999 in 1 row (5)" in notes
    assert "age is outside the possible range of 0 to 120 in 1 row (7)" in notes
    assert np.isnan(read("table.csv", missing=("999",)).columns["cct"][3])


def test_without_ids_fellow_eyes_stay_together():
    cohort = read(written(TABLE.drop(columns="patient").assign(ID=range(40)).to_csv(index=False)))
    assert not cohort.provenance.patients_known
    assert (cohort.patients[::2] == cohort.patients[1::2]).all()
    assert cohort.patients.max() >= 17
    assert len(cohort.first_of_eye) == 40


def test_a_row_entered_again_under_another_id_is_left_out():
    cohort = read(
        written(
            pd.concat(
                [
                    wide := TABLE.assign(a=np.arange(40) * 7.1 % 9, b=np.arange(40) * 3.3 % 7),
                    wide[:1].assign(patient="099"),
                ]
            ).to_csv(index=False)
        )
    )
    assert cohort.provenance.exclusions[0].rows["patient"].tolist() == ["099"]
