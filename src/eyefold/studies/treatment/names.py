"""What columns' names say: which were measured after treatment, what they pair with, and which way is better."""

import re

from eyefold.core.cohort import Cohort
from eyefold.core.errors import EyefoldError

BEFORE = {"pre", "preop", "before", "baseline", "base", "bl", "initial"}
AFTER = {"post", "postop", "after", "final", "followup", "fu"}
FALLS = {"drop", "fall", "reduction", "decrease", "lowering"}
CHANGES = FALLS | {"delta", "δ", "change", "diff", "difference"}
LOWER_IS_BETTER = {"iop", "pressure", "logmar", "loss", "pain", "drops", "medications", "psd", "cdr", "astigmatism"}
HIGHER_IS_BETTER = {"visual", "letters", "acuity", "etdrs", "acd", "aod", "tisa", "rnfl", "vfi", "md"}
# Letters rise as sight improves, and logMAR falls.
EITHER_WAY = {"va", "bcva", "ucva"}


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=pre|post)|(?<=Δ)", " ", name).lower()
    return re.findall(r"[^\W\d_]+|\d+", spaced.replace("log mar", "logmar"))


def require_baseline_features(cohort: Cohort) -> None:
    for name in cohort.features:
        # "Post" is also short for posterior, so it counts only beside a matching baseline column.
        if set(words(name)) & AFTER and any(after_of(other, [name]) for other in cohort.columns if other != name):
            raise EyefoldError(
                f'The feature "{name}" seems to have been measured after treatment, so it would leak the outcome.\n'
                "Take it out of data.features; or rename it, if it is a baseline value."
            )


def after_of(name: str, columns: list[str]) -> str | None:
    """The column that measures the same thing after treatment."""
    stem = [word for word in words(name) if word not in BEFORE]
    fitting = (each for each in columns if set(words(each)) & AFTER and not set(words(name)) & AFTER)
    return next((each for each in fitting if [word for word in words(each) if word not in AFTER] == stem), None)


def pairs(cohort: Cohort) -> dict[str, str]:
    """Baseline column → its partner after treatment."""
    numbers, target = list(cohort.columns.select_dtypes(float)), cohort.targets[0]
    found = {name: after for name in cohort.features if name in numbers and (after := after_of(name, numbers))}
    if before := cohort.provenance.roles.get("before"):
        return found | {before: target}
    # visual0 goes with visual52.
    stem = [word for word in words(target) if not word.isdecimal()]
    return {name: target for name in cohort.features if name in numbers and words(name) == [*stem, "0"]} | found


def outcome_title(cohort: Cohort) -> str:
    before = cohort.provenance.roles.get("before")
    return f"{before} − {cohort.targets[0]}" if before else cohort.targets[0]


def better_sign(cohort: Cohort, better: str | None) -> int:
    """1 if a higher outcome is better, which is the default unless the name casts doubt on it."""
    if better:
        return 1 if better == "higher" else -1
    own = set(words(cohort.targets[0]))
    if "before" in cohort.provenance.roles:
        doubt = own & (HIGHER_IS_BETTER | EITHER_WAY) and "logmar" not in own
    else:
        doubt = own & (LOWER_IS_BETTER | EITHER_WAY | CHANGES) and not (own & FALLS and own & LOWER_IS_BETTER)
    if doubt:
        raise EyefoldError(
            f"It is not plain that a higher value of the outcome, {outcome_title(cohort)}, is better.\n"
            "Say which way is, with data.better=higher or data.better=lower."
        )
    return 1
