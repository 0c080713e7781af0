"""List the images in a folder tree, with the class, patient, eye and visit that their paths give."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

import pandas as pd

from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.readers.cells import EYES, plain_ids, squash
from eyefold.readers.pixels import IMAGE_SUFFIXES
from eyefold.readers.settings import DataSettings
from eyefold.readers.tables import Table

CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information", "icon\r"}
SYNTHETIC_MARK = "SYNTHETIC.txt"
SEGMENT_RECORD, MASK_MANIFEST = "segment.json", "manifest.csv"
FIELDS = ("patient", "eye", "visit")
LAYOUTS = (
    "Either keep a folder per patient, <class>/<patient>/[<eye>/]1.png, or name the fields of the file names, "
    "such as data.filename=patient_eye_scan for 017_OD_1.png (data.filename=patient if each file is one patient)."
)


def list_folder(
    root: Path,
    settings: DataSettings,
    scoring: tuple[str, ...] | None,
    patients: set[str],
    suffixes: set[str] = IMAGE_SUFFIXES,
) -> Table:
    """A manifest of the folder, or of one image.

    `scoring` is a model's classes, for data that is only to be scored: it needs no class folders, and a file that
    nothing identifies is a patient of its own. `patients` are the plain ids in a clinic table, if there is one.
    """
    files, skipped = ([Path(root.name)], []) if root.is_file() else _walk(root, suffixes)
    if not files:
        raise EyefoldError(
            f"{root} holds no PNG, TIFF, BMP or JPEG image.\nCheck data.path; for a table, give the file itself."
        )
    pattern = settings.filename
    if settings.usual_filename and max(len(file.parts) for file in files) <= 2:
        with suppress(EyefoldError):
            pattern = (
                settings.usual_filename if all(_from_name(file, settings.usual_filename) for file in files) else None
            )
    has_classes = _has_class_folders(files, scoring, patients)
    records = []
    for file in files:
        folders = list(file.parts[:-1])
        if has_classes and not folders:
            raise EyefoldError(
                f"{root / file} is not inside a class folder.\nMove it into one, or out of {root}. {LAYOUTS}"
            )
        record = {"image": file.as_posix(), "label": folders.pop(0) if has_classes else "", "eye": "", "visit": ""}
        if scoring and root.is_dir() and (not folders or squash(folders[0]) in EYES) and not has_classes:
            # The folder of one patient, or of one eye, was given.
            own = root.resolve().parts[-2:] if squash(root.resolve().name) in EYES else root.resolve().parts[-1:]
            folders = [*own, *folders] if folders or len(own) == 2 else folders
        record |= _from_folders(folders, root / file, by_name=bool(pattern))
        if pattern:
            record |= _from_name(root / file, pattern)
        if "patient" not in record and not scoring:
            raise EyefoldError(f"{root / file}: nothing says which patient this is.\n{LAYOUTS}")
        records.append({"patient": file.with_suffix("").as_posix()} | record)
    cells = pd.DataFrame(records, dtype="str", index=range(1, len(records) + 1))
    notes = (
        [f"Ignored: {counted(len(skipped), 'file')} of other types ({listing(sorted(set(skipped)))})."]
        if skipped
        else []
    )
    return Table(str(root), cells if has_classes else cells.drop(columns="label"), settings, tuple(notes))


def on_disk(path: Path) -> Path:
    """The path as the disk spells it: macOS and Windows spell an accent differently in names and in spreadsheets."""
    spellings = (Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))
    return path if path.is_file() else next(filter(Path.is_file, spellings), path)


def masks_of_segment(path: Path) -> Path:
    """The manifest, if this is the folder that `eyefold segment` wrote or its folder of masks; or else the path."""
    folder = path.parent if path.name == "masks" else path
    return folder / MASK_MANIFEST if (folder / SEGMENT_RECORD).is_file() else path


def _walk(root: Path, suffixes: set[str]) -> tuple[list[Path], list[str]]:
    """Image files relative to `root`, and the endings of the other files."""

    def refuse(error: OSError) -> None:
        raise EyefoldError(f"{error.filename} cannot be read: {error.strerror}.\nCheck its permissions.")

    def wanted(name: str) -> bool:
        return not name.startswith((".", "~$")) and name.casefold() not in CLUTTER and name != SYNTHETIC_MARK

    images, skipped = [], []
    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder).resolve()
        # A link back up the tree would never end.
        children[:] = [name for name in children if wanted(name) and not here.is_relative_to((here / name).resolve())]
        relative = Path(folder).relative_to(root)
        for name in filter(wanted, names):
            suffix = Path(name).suffix.lower()
            if suffix in suffixes:
                images.append(relative / name)
            else:
                skipped.append(suffix or "no ending")
    return sorted(images), skipped


def _has_class_folders(files: list[Path], scoring: tuple[str, ...] | None, patients: set[str]) -> bool:
    tops = {file.parts[0].casefold() for file in files if len(file.parts) > 1}
    if patients:
        # Classes called 0 and 1 can look like patients, but then more patients lie below them.
        below = {file.parts[1] for file in files if len(file.parts) > 2}
        found = [len(patients & set(plain_ids(pd.Series(list(names), dtype="str")))) for names in (tops, below)]
        return bool(tops) and found[0] <= found[1]
    return scoring is None or bool(tops & {name.casefold() for name in scoring})


def _from_folders(folders: list[str], path: Path, by_name: bool) -> dict[str, str]:
    """Patient, then eye and visit in either order."""
    eyes = [name for name in folders if squash(name) in EYES]
    others = [name for name in folders if squash(name) not in EYES]
    if not by_name and (len(eyes) > 1 or len(others) > 2 or (eyes and not others)):
        raise EyefoldError(f"{path}: its folders do not name a patient, then an eye and a visit at most.\n{LAYOUTS}")
    return dict(zip(("patient", "visit"), others, strict=False)) | ({"eye": eyes[0]} if eyes else {})


def _from_name(path: Path, pattern: str) -> dict[str, str]:
    """Read `patient_eye_scan` and the like. A separator inside a name belongs to the patient."""
    words = re.split(
        r"([^A-Za-z0-9]+)", re.sub(r"[{}<>]|\.(png|tiff?|bmp|jpe?g)$", "", pattern, flags=re.IGNORECASE).lower()
    )
    if any(words.count(field) > 1 for field in FIELDS) or not set(FIELDS) & set(words):
        raise EyefoldError(f"data.filename={pattern} must name patient, eye or visit, each once at most.\n{LAYOUTS}")
    field = f"[^{re.escape(''.join(words[1::2]))}]+" if len(words) > 1 else ".+"
    parts = [
        re.escape(word)
        if place % 2 or not word
        else "(?P<patient>.+)"
        if word == "patient"
        else f"(?P<{word}>{field})"
        if word in FIELDS
        else field
        for place, word in enumerate(words)
    ]
    found = re.fullmatch("".join(parts), path.stem)
    if not found or ("eye" in words and squash(found["eye"]) not in EYES):
        raise EyefoldError(
            f"{path}: the name does not fit data.filename={pattern}"
            f"{', in which the eye is OD, OS, R, L, right or left' if 'eye' in words else ''}.\n"
            "Rename the file, or change the pattern."
        )
    return found.groupdict()
