"""The one way from files to a `Cohort`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from eyefold.core.cohort import EYE_KEYS, Cohort, Provenance
from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.readers.cells import plain_ids, squash
from eyefold.readers.criteria import meets, split_criteria
from eyefold.readers.doubts import doubtful_values
from eyefold.readers.features import choose_features, choose_targets, model_columns, row_digests, typed_columns
from eyefold.readers.folders import SYNTHETIC_MARK, list_folder, masks_of_segment, on_disk
from eyefold.readers.joins import join_clinic_table
from eyefold.readers.labels import as_classes, choose_arms, choose_classes, other_spelling
from eyefold.readers.pixels import IMAGE_SUFFIXES
from eyefold.readers.roles import find_roles, guess_patients, identities, number_repeats, record_names
from eyefold.readers.settings import DIAGNOSES, DataSettings, Needs
from eyefold.readers.stacks import Canvas, read_stack
from eyefold.readers.tables import Table, read_table


@dataclass(frozen=True)
class ModelInput:
    """What a trained model expects of the data that it scores."""

    classes: tuple[str, ...]
    canvas: Canvas | None
    features: dict[str, bool]  # name → whether it is a number
    roles: dict[str, str]  # the columns that its training table used
    targets: tuple[str, ...] = ()


def input_of(cohort: Cohort) -> ModelInput:
    images = cohort.images
    canvas = None
    if images is not None:
        canvas = Canvas(images.kind, images.height, images.width, images.um_per_pixel, images.scan_pixels_per_pixel)
    features = {name: bool(cohort.columns[name].dtype == float) for name in cohort.features}
    return ModelInput(cohort.classes, canvas, features, cohort.provenance.roles, cohort.targets)


def read_cohort(
    settings: DataSettings, expected: ModelInput | None = None, *, labelled: bool = True, needs: Needs = DIAGNOSES
) -> Cohort:
    """Read data to learn from or, given what a model expects, to score.

    Unless `labelled`, labels are passed on where known and no row is left out because of its label.
    """
    path = masks_of_segment(existing(settings.path, "data.path"))
    _require_fitting_keys(path, settings, needs)
    table, roles, unjoined = _open(path, settings, expected, labelled)
    roles = {role: name for role, name in roles.items() if needs.images or role != "image"}
    source = {"arms": "arm", "none": None}.get(needs.classes, "label")
    if labelled and needs.classes in ("diagnoses", "arms") and source not in roles:
        raise _no_label(table, source)
    rows = identities(table, roles, source)
    known = "patient" in roles
    if not known and "image" in roles and labelled:
        raise EyefoldError(
            f"{table.place} lists images but no patients, so one patient's scans could land in different folds.\n"
            f"Name the column with data.patient=, or use data.patient={roles['image']} if each image is one patient."
        )
    if not known and "image" in roles:
        rows["patient"] = rows["item"]
    elif not known:
        rows["patient"] = guess_patients(table, roles, rows["eye"]) if labelled else record_names(table, roles)
    if "image" not in roles and not (known and "eye" in roles):
        rows["visit"] = number_repeats(rows)
    synthetic = (path / SYNTHETIC_MARK).exists() or (path.parent / SYNTHETIC_MARK).exists()
    provenance = Provenance(known, synthetic, notes=table.notes, roles=roles)
    # Until the end, the only column is each row's place in the table.
    cohort = Cohort(rows.reset_index(drop=True), pd.DataFrame({"place": np.arange(len(rows))}), provenance=provenance)
    if unjoined is not None:
        cohort = cohort.without(unjoined, "not in the clinic table")
    for criterion in split_criteria(settings.where):
        cohort = cohort.without(~meets(_remaining(table, cohort), criterion).to_numpy(), f"not meeting {criterion}")
        _require_rows(cohort, table)
    if needs.classes == "arms":
        cohort = _with_arms(cohort, table, expected, labelled=labelled)
    elif needs.classes == "diagnoses" or (source in roles and (cohort.rows["label"] != "").any()):
        cohort = _with_classes(cohort, table, expected, labelled=labelled, optional=needs.classes == "optional")
    _require_rows(cohort, table)
    table = _remaining(table, cohort)
    for role in ("patient", "image"):
        if role in roles and (blank := table.text(roles[role]).isna()).any():
            raise EyefoldError(
                f"{table.at(blank.idxmax())}: {roles[role]} is empty.\nFill in the {role}, or remove the row."
            )
    cohort = _with_columns(cohort, table, expected, needs, labelled=labelled)
    if "image" in roles and (expected is None or expected.canvas):
        cohort = _with_images(cohort, table, path if path.is_dir() else path.parent, expected)
    return _without_copies(cohort) if labelled else cohort


def existing(name: str | None, key: str) -> Path:
    if not name:
        raise EyefoldError(f"{key} is not set.\nGive a folder of images or a table, as in {key}=data/masks.")
    path = Path(name).expanduser()
    if not path.exists():
        raise EyefoldError(f"{path} ({key}) does not exist.\nCheck the path; it is taken from {Path.cwd()}.")
    return path


def _require_fitting_keys(path: Path, settings: DataSettings, needs: Needs) -> None:
    useless = ["targets"] * (needs.targets == "none") + ["arm", "before", "better"] * (needs.classes != "arms")
    if given := [key for key in useless + ["table"] * (not needs.images) if getattr(settings, key)]:
        raise EyefoldError(
            f"This study has no use for data.{given[0]}.\nLeave it out, or choose the study with experiment=."
        )
    if not needs.images and (path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES):
        raise EyefoldError(f"{path} is not a table, which this study needs.\nGive a CSV, Excel or Parquet file.")


def _open(
    path: Path, settings: DataSettings, expected: ModelInput | None, labelled: bool
) -> tuple[Table, dict[str, str], np.ndarray | None]:
    """The source as one table, its roles, and which rows found no partner in the clinic table."""

    def with_roles(table: Table) -> tuple[Table, dict[str, str]]:
        # New data need not have the training table's columns, but where it has them they mean the same.
        inherited = {
            role: name
            for role, name in (expected.roles if expected else {}).items()
            if role not in ("sex", "row", "split") and not getattr(table.settings, role) and table.find(name)
        }
        table = replace(table, settings=replace(table.settings, **inherited))  # type: ignore[arg-type]
        return table, find_roles(table)

    clinic = with_roles(read_table(existing(settings.table, "data.table"), settings)) if settings.table else None
    is_images = path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES
    if expected and not expected.canvas and is_images:
        raise EyefoldError(
            f"{path} holds images, but the model was trained on a table.\nGive a table with its columns."
        )
    if is_images:
        patients = set(plain_ids(identities(*clinic)["patient"])) if clinic else set()
        table = list_folder(path, settings, expected.classes if expected and not labelled else None, patients)
        roles = {name: name for name in table.cells.columns}
    else:
        # With a clinic table, the column keys are its own, and the manifest's columns go by their plain names.
        own = DataSettings(image=settings.image, missing=settings.missing) if settings.table else settings
        table, roles = with_roles(read_table(path, own))
        table = replace(table, settings=settings)
    if expected and expected.canvas and "image" not in roles:
        raise EyefoldError(
            f"{table.place} lists no images, but the model was trained on images.\n"
            "Give a folder of images, or name the manifest's column with data.image=."
        )
    if clinic is None:
        if expected and expected.features and path.is_dir():
            raise EyefoldError(
                "The model was trained on images and a clinic table.\nGive the table too, with data.table=."
            )
        return table, roles, None
    if "image" not in roles:
        raise EyefoldError(f"data.table joins a clinic table to images, but {path} lists none.\nLeave data.table out.")
    return join_clinic_table(table, roles, *clinic)


def _remaining(table: Table, cohort: Cohort) -> Table:
    return replace(table, cells=table.cells.iloc[cohort.columns["place"].to_numpy()])


def _no_label(table: Table, role: str | None) -> EyefoldError:
    likely = [name for name, cells in table.cells.head(2000).items() if 2 <= cells.nunique() <= 4]
    return EyefoldError(
        f"{table.place}: nothing says which column is the {'treatment' if role == 'arm' else 'diagnosis'}.\n"
        f"Name it with data.{role}=. Columns with few values: {listing(likely, 12) or 'none'}."
    )


def _require_rows(cohort: Cohort, table: Table) -> None:
    if not len(cohort):
        reasons = "; ".join(f"{counted(len(e.rows), 'row')} {e.reason}" for e in cohort.provenance.exclusions)
        raise EyefoldError(f"{table.place}: no row is left ({reasons}).\nCheck the labels, patient ids and criteria.")


def _with_arms(cohort: Cohort, table: Table, expected: ModelInput | None, *, labelled: bool) -> Cohort:
    place = f"{table.place}, column {cohort.provenance.roles.get('arm')}"
    arms = expected.classes if expected else choose_arms(cohort.rows["label"], table.settings, place)
    cohort = replace(cohort, classes=arms, rows=cohort.rows.assign(label=as_classes(cohort.rows["label"], arms)))
    if not labelled:
        return cohort
    if (torn := cohort.rows.groupby(EYE_KEYS)["label"].transform("nunique") > 1).any():
        raise EyefoldError(f"{place}: {cohort.rows['item'][torn].iloc[0]} is in two arms.\nGive each eye one arm.")
    return cohort.without(cohort.labels < 0, f"in neither arm ({listing(arms)})")


def _with_classes(
    cohort: Cohort, table: Table, expected: ModelInput | None, *, labelled: bool, optional: bool
) -> Cohort:
    column = cohort.provenance.roles.get("label", "")
    place = f"{table.place}, column {column}" if column not in ("", "label") else table.place
    known = expected.classes if expected else ()
    if not known and not labelled:
        return cohort
    classes = known or choose_classes(cohort.rows["label"], table.settings, place, column, any_number=optional)
    theirs = (
        other_spelling(cohort.rows["label"], classes, table.settings, place, column) if known and labelled else classes
    )
    labels = as_classes(cohort.rows["label"], theirs).replace(dict(zip(theirs, classes, strict=True)))
    cohort = replace(cohort, classes=classes, rows=cohort.rows.assign(label=labels))
    if theirs != classes:
        cohort = cohort.noting(
            f'"{theirs[1]}" was taken as the model\'s "{classes[1]}", and "{theirs[0]}" as its "{classes[0]}".'
        )
    if not labelled:
        return cohort
    if optional:
        named = cohort.rows.assign(label=labels.where(cohort.labels >= 0)).groupby(EYE_KEYS)["label"]
        torn = named.transform("nunique") > 1
        cohort = replace(cohort, rows=cohort.rows.assign(label=named.transform("first").mask(torn).fillna("")))
        note = f"{counted(int(torn.sum()), 'row')} giving one eye and visit two diagnoses are clustered but not scored."
        return cohort.noting(*[note] * bool(torn.any()))
    cohort = cohort.without((cohort.rows["label"] == "").to_numpy(), "with no diagnosis")
    torn = cohort.rows.groupby(EYE_KEYS)["label"].transform("nunique").to_numpy() > 1
    if len(cohort) and torn.mean() > 0.5:
        patient = cohort.rows["patient"][torn].iloc[0]
        raise EyefoldError(
            f'{table.place}: most eyes have two diagnoses, such as those of patient "{patient}".\n'
            "If numbering restarts in each class, give each patient an id of their own; "
            "if these are different eyes or visits, say which is which (eye folders, data.eye or data.visit)."
        )
    cohort = cohort.without(torn, "giving one eye and visit two diagnoses")
    others = sorted(set(cohort.rows["label"]) - set(classes))
    return cohort.without(cohort.labels < 0, f"in another class ({listing(others)})")


def _with_columns(cohort: Cohort, table: Table, expected: ModelInput | None, needs: Needs, *, labelled: bool) -> Cohort:
    roles = cohort.provenance.roles
    notes: list[str] = []
    if expected:
        targets = [name for name in expected.targets if table.find(name) or (labelled and needs.targets == "required")]
        before = [expected.roles["before"]] if labelled and "before" in expected.roles else []
        found = model_columns(table, [*expected.features, *targets, *before])
        table = replace(table, cells=table.cells.rename(columns={column: name for name, column in found.items()}))
        roles = {
            role: next((name for name in found if found[name] == column), column) for role, column in roles.items()
        }
        features = list(expected.features)
    else:
        targets, unasked = choose_targets(table, needs), "image" not in roles or bool(table.settings.table)
        features, notes = choose_features(table, roles, targets, needs, unasked=unasked)
        notes += [f"{counted(len(targets), 'target')}: {listing(targets, 60)}."] * bool(targets)
    numeric = {roles[role]: role in ("age", "md", "before") for role in roles if role != "sex"}
    numeric |= dict.fromkeys(targets, True) | (expected.features if expected else {})
    strict = [*features, *targets, roles.get("md", ""), roles.get("before", "")]
    columns = typed_columns(table, strict, numeric).reset_index(drop=True)
    once = ~table.cells.index.duplicated()  # a clinic row joined to several scans is one row
    notes += doubtful_values(columns.loc[once, features + targets], pd.Series(table.cells.index[once], dtype="str"))
    rows = cohort.rows.assign(digest=row_digests(columns[features]) if features and "image" not in roles else "")
    provenance = replace(cohort.provenance, roles=roles).noting(*notes)
    return replace(
        cohort, rows=rows, columns=columns, features=tuple(features), provenance=provenance, targets=tuple(targets)
    )


def _with_images(cohort: Cohort, table: Table, folder: Path, expected: ModelInput | None) -> Cohort:
    paths = [on_disk(folder / item) for item in cohort.rows["item"]]
    for index, path in enumerate(paths):
        if not path.is_file():
            raise EyefoldError(
                f"{table.at(table.cells.index[index])}: {path} does not exist.\n"
                "Correct the path, which is taken from the manifest's folder, or remove the row."
            )
    stack = read_stack(paths, table.settings, expected.canvas if expected else None)
    cohort = replace(cohort, images=stack.images, rows=cohort.rows.assign(digest=stack.digests)).noting(*stack.notes)
    # One order, however the files were listed, named or saved.
    names = cohort.rows["item"].map(lambda item: squash(Path(item).stem).rjust(64))
    return cohort.take(cohort.rows.assign(name=names).sort_values([*EYE_KEYS, "name"], kind="stable").index.to_numpy())


def _without_copies(cohort: Cohort) -> Cohort:
    """Identical data under two patients would put one person on both sides of a split."""
    rows = cohort.rows[cohort.rows["digest"] != ""]
    first = rows.groupby("digest")[["patient", "item"]].transform("first")
    copies = rows.index[rows["patient"] != first["patient"]]
    if len(copies) and cohort.images is not None:
        raise EyefoldError(
            f"{first['item'][copies[0]]} and {rows['item'][copies[0]]} are the same image under two patients "
            f"({len(copies):,} in all).\nRemove the copies, or give the two patients one id."
        )
    return cohort.without(cohort.rows.index.isin(copies), "repeating another patient's measurements exactly")
