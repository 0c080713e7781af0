"""The short indicator as one offline page."""

from typing import Any

import jinja2

from eyefold.engine.arm_choice import NONE, REASONS, ArmChoice


def calculator_page(model: ArmChoice, summary: dict[str, Any]) -> str:
    (constant, slopes), encoder = model.formula(short=True), model.encoder
    fields: list[dict[str, Any]] = []
    for name in model.short_columns:
        own = {term.value: slope for term, slope in zip(encoder.terms, slopes, strict=True) if term.column == name}
        if name in encoder.levels:
            fields.append(
                {"name": name, "levels": [[level, own.get(level, 0)] for level in sorted(encoder.levels[name])]}
            )
        else:
            fields.append(
                {"name": name, "slope": own[None], "limits": encoder.limits(name), "studied": encoder.ranges[name]}
            )
    rule = {"constant": constant, "fields": fields, "grey": model.grey_zone, "allowed": model.allowed}
    rule |= {"arms": model.arms, "none": NONE, "reasons": REASONS}
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return environment.get_template("calculator.html.jinja").render(rule=rule, summary=summary)
