"""Who was studied: the flow of exclusions and the counts, for any study."""

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort
from eyefold.core.errors import counted
from eyefold.core.findings import Section, Table
from eyefold.readers.cells import squash
from eyefold.readers.labels import NO, YES
from eyefold.readers.roles import PLAIN_NAMES

UNKNOWN_PATIENTS = (
    "The table has no patient column. Each row was taken as one patient, except that neighbouring rows which look like "
    "one person's eyes were kept together. If a patient's rows lie further apart, these results are too optimistic; "
    "name the column with data.patient."
)


def first_cautions(cohort: Cohort) -> list[str]:
    return [] if cohort.provenance.patients_known else [UNKNOWN_PATIENTS]


def size_of(cohort: Cohort) -> str:
    """Such as "634 eyes of 357 patients"."""
    revisited = (
        cohort.provenance.patients_known and cohort.rows.iloc[cohort.first_of_eye].duplicated(["patient", "eye"]).any()
    )
    eyes = counted(len(cohort.first_of_eye), "examination" if revisited else "eye")
    patients = counted(int(cohort.patients.max()) + 1, "patient")
    return f"{eyes} of {patients}" if cohort.provenance.patients_known else eyes


def cohort_section(cohort: Cohort) -> Section:
    exclusions, unit = cohort.provenance.exclusions, "Rows" if cohort.images is None else "Scans"
    people = "Patients" if cohort.provenance.patients_known else "Presumed patients"

    def counts(step: str, rows: pd.DataFrame) -> dict[str, object]:
        return {
            "Step": step,
            unit: len(rows),
            "Eyes": len(rows[EYE_KEYS].drop_duplicates()),
            people: rows["patient"].nunique(),
        }

    flow = [counts("Read", pd.concat([cohort.rows, *(exclusion.rows for exclusion in exclusions)]))]
    flow += [counts(f"Left out: {exclusion.reason}", exclusion.rows) for exclusion in exclusions]
    flow += [counts("Analysed", cohort.rows)]
    flow += [
        counts(f"– {name}", cohort.rows[cohort.labels == label]) for label, name in enumerate(class_titles(cohort))
    ]
    caption = (
        "Flow of the data. An eye counts once per visit; a patient whose eyes differ counts on more than one line."
    )
    blocks: list[str | Table] = [Table("flow", caption, pd.DataFrame(flow))]
    if exclusions:
        listed = pd.concat([exclusion.rows.assign(reason=exclusion.reason) for exclusion in exclusions])
        blocks.append(Table("exclusions", "Every row left out is listed with its reason.", listed, private=True))
    return Section("Who was studied", [*blocks, *_image_notes(cohort), *cohort.provenance.notes])


def class_titles(cohort: Cohort) -> list[str]:
    if arm := cohort.provenance.roles.get("arm"):
        return [f"{arm} = {name}" if name.isdecimal() or len(name) < 2 else name for name in cohort.classes]
    return titles_of(cohort.classes, cohort.provenance.roles.get("label", "label"))


def titles_of(classes: tuple[str, ...], column: str) -> list[str]:
    """Classes as a reader should see them: a bare code such as 1 or Y needs its column's name."""
    if len(classes) == 2 and squash(classes[0]) in NO and squash(classes[1]) in YES:
        named = squash(column) not in PLAIN_NAMES["label"] | {"group", "outcome", "status", "target", "y"}
        return [f"no {column}", column] if named else [f"{column} = {name}" for name in classes]
    is_code = all(len(name) <= 2 or name.casefold() in ("yes", "true", "false") for name in classes)
    return [f"{column} = {name}" if is_code else name for name in classes]


def _image_notes(cohort: Cohort) -> list[str]:
    if (images := cohort.images) is None:
        return []
    kind = {"mask": "binary masks", "greyscale": "greyscale scans", "colour": "colour images"}[images.kind]
    fewest, most = np.bincount(cohort.eyes).min(), np.bincount(cohort.eyes).max()
    scale = f"{images.um_per_pixel:g} µm a pixel" if images.um_per_pixel else "no physical scale was given"
    note = (
        f"The images are {kind} of {images.width}×{images.height} pixels ({scale}), "
        f"{fewest}{f' to {most}' * int(most > fewest)} per eye."
    )
    if images.kind == "mask":
        cut = images.touches_edge()
        by_class = ", ".join(
            f"{cut[cohort.labels == label].sum():,} {name}" for label, name in enumerate(class_titles(cohort))
        )
        note += f" The cup is cut off by the left, right or bottom edge in {cut.sum():,} of {len(cut):,} masks"
        note += f" ({by_class}), whose areas are therefore too small." if cut.any() else "."
        if blank := int((images.sums() == 0).sum()):
            note += f" {counted(blank, 'mask')} with no cup at all {'was' if blank == 1 else 'were'} kept."
    return [note]
