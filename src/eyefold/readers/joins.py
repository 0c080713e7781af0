"""Join a clinic table to a list of images, by patient and by the eye and visit where both have them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eyefold.core.errors import EyefoldError, counted, listing
from eyefold.readers.cells import plain_ids
from eyefold.readers.labels import label_key
from eyefold.readers.roles import identities
from eyefold.readers.tables import Table


def join_clinic_table(
    scans: Table, scan_roles: dict[str, str], clinic: Table, clinic_roles: dict[str, str]
) -> tuple[Table, dict[str, str], np.ndarray]:
    """A table with a row per scan, its roles, and which scans found no clinic row."""
    if "patient" not in clinic_roles:
        raise EyefoldError(f"{clinic.place} has no patient column to join on.\nName it with data.patient=.")
    left, right = identities(scans, scan_roles), identities(clinic, clinic_roles)
    keys = [key for key in ("patient", "eye", "visit") if (left[key] != "").any() and (right[key] != "").any()]
    if "patient" not in keys:
        raise EyefoldError(f"{scans.place} has no patient column to join on.\nName that column patient.")
    right = right[right["patient"] != ""]
    left_keys, right_keys = _keys(left, right, keys)
    if right_keys.has_duplicates:
        twins = right.index[right_keys == right_keys[right_keys.duplicated()][0]]
        raise EyefoldError(
            f"{clinic.place}, rows {listing(twins)}: these have the same {' and '.join(keys)}, so either could go with "
            "the images.\nKeep one of them, or give both the images and the table an eye and a visit."
        )
    places = right_keys.get_indexer(left_keys)
    if (places < 0).all():
        raise EyefoldError(
            f'{clinic.place} shares no {" and ".join(keys)} with the images: it has "{right["patient"].iloc[0]}" where '
            f'they have "{left["patient"].iloc[0]}".\nSpell the ids alike, or name another column with data.patient=.'
        )
    own = [column for role, column in clinic_roles.items() if role in ("patient", "eye", "visit", "label", "image")]
    cells = clinic.cells.loc[right.index[places]].drop(columns=own)
    labels = right["label"].iloc[places].to_numpy()
    if "label" in scan_roles:
        _require_same_labels(left, labels, places, cells.index, clinic)
        labels = left["label"].to_numpy()
    who = left.rename(columns={"item": "image"}).assign(label=labels).set_axis(cells.index)
    cells = pd.concat([who, cells.drop(columns=who.columns, errors="ignore")], axis=1)
    roles = clinic_roles | {name: name for name in who.columns}
    if "label" not in scan_roles | clinic_roles:
        del roles["label"]
    unused = right.index.difference(right.index[places[places >= 0]])
    notes = (
        [f"Without images: {counted(len(unused), 'row')} of the clinic table ({listing(unused, 30)})."]
        if len(unused)
        else []
    )
    return replace(clinic, cells=cells, notes=(*scans.notes, *clinic.notes, *notes)), roles, places < 0


def _keys(left: pd.DataFrame, right: pd.DataFrame, keys: list[str]) -> tuple[pd.MultiIndex, pd.MultiIndex]:
    sides = [side[keys].apply(lambda cells: cells.str.casefold()) for side in (left, right)]
    # Leading zeros count only where they tell two patients apart.
    bare = [plain_ids(side["patient"]) for side in sides]
    if all(ids.nunique() == side["patient"].nunique() for ids, side in zip(bare, sides, strict=True)):
        sides = [side.assign(patient=ids) for side, ids in zip(sides, bare, strict=True)]
    return pd.MultiIndex.from_frame(sides[0]), pd.MultiIndex.from_frame(sides[1])


def _require_same_labels(
    left: pd.DataFrame, labels: np.ndarray, places: np.ndarray, rows: pd.Index, clinic: Table
) -> None:
    """Where the table spells diagnoses as the images do, the two must agree."""
    classes = set(map(label_key, left["label"]))
    for item, own, other, place, row in zip(left["item"], left["label"], labels, places, rows, strict=True):
        if place >= 0 and other and label_key(other) in classes and label_key(other) != label_key(own):
            raise EyefoldError(
                f'{clinic.at(row)} says "{other}", but {item} is filed as "{own}".\nCorrect one of them.'
            )
