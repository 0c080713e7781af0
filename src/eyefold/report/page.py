"""Write findings as one offline HTML page, with every figure and table also as a file of its own."""

import base64
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from eyefold.core.findings import Figure, Findings, Table
from eyefold.report.figures import render
from eyefold.runs.files import write_bytes, write_json, write_table, write_text

REPORT = "report.html"
MOST_ROWS = 200


def write_report(findings: Findings, folder: Path) -> Path:
    numbers = {"figure": 0, "table": 0}

    def prepared(block: str | Figure | Table) -> dict[str, Any]:
        if isinstance(block, str):
            return {"kind": "text", "text": block}
        extra: dict[str, Any]
        if block.data is not None:
            data = block.data.assign(source="synthetic") if findings.synthetic else block.data
            write_table(folder / "tables" / f"{block.name}.csv", data)
        if isinstance(block, Figure):
            files = render(block, findings.synthetic)
            for ending, content in files.items():
                write_bytes(folder / "figures" / f"{block.name}.{ending}", content)
            kind, extra = "figure", {"svg": base64.b64encode(files["svg"]).decode()}
        else:
            if block.private:
                return {"kind": "text", "text": f"{block.caption} See tables/{block.name}.csv, which names patients."}
            shown = block.data if block.shown is None else block.shown
            cells = shown.head(MOST_ROWS).astype("str").fillna("")
            rows = (
                cells.replace(r"(\d) to ([−\d])", "\\1\u00a0to\u00a0\\2", regex=True).to_numpy().tolist()
            )  # an interval stays whole
            kind, extra = "table", {"header": list(shown.columns), "rows": rows, "more": len(shown) - len(rows)}
        numbers[kind] += 1
        return {"kind": kind, "number": numbers[kind], "name": block.name, "caption": block.caption, **extra}

    sections = [
        (section.title, [prepared(block) for block in section.blocks])
        for section in findings.sections
        if section.blocks
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eyefold.report", "."), autoescape=True, trim_blocks=True
    )
    page = environment.get_template("page.html.jinja").render(
        findings=findings, sections=sections, version=version("eyefold")
    )
    if len(findings.metrics):
        write_json(
            folder / "metrics.json",
            findings.metrics.astype(object).where(findings.metrics.notna(), None).to_dict("records"),
        )
    write_text(folder / REPORT, page)
    return folder / REPORT
