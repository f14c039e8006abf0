"""Findings as sections of a page."""

from typing import Any

from wherenext.analysis.page import Section, label
from wherenext.evaluation.rendering import sheets
from wherenext.experiments.findings import Chart, Finding

_NOT_IN_THE_PAPERS = "frequent", "nearby"


def sections_of(finding: Finding) -> list[Section]:
    claims = [["claim", "measured", "verdict"], *([each.claim, each.measured, each.verdict] for each in finding.claims)]
    figures = list(map(_figure, finding.charts))
    sections = [Section(finding.title, finding.text, figures=figures, table=claims if finding.claims else ())]
    if finding.comparison:
        sheet = sheets(finding.comparison)[0]
        kept = "; ".join(
            f"{step['step']}: {step['users']:,} users, {step['places']:,} places, {step['rows']:,} rows"
            for step in finding.comparison["steps"]
        )
        sections.append(Section(f"{finding.title}: figures", table=[sheet.headers, *sheet.rows], note=kept))
    return sections


def _figure(chart: Chart) -> dict[str, Any]:
    x, axis = list(chart.x), {"title": {"text": chart.x_title}}
    data: list[dict[str, Any]]
    if chart.kind == "grid":
        grid = {"x": list(map(str, x)), "y": list(chart.series), "z": list(chart.series.values())}
        data = [{"type": "heatmap", "colorscale": "Viridis", "texttemplate": "%{z:.3f}", **grid}]
    else:
        style = {"type": "bar"} if chart.kind == "bars" else {"type": "scatter", "mode": "lines+markers"}
        data = [{"x": x, "y": list(values), "name": label(name), **style} for name, values in chart.series.items()]
        for trace in data:
            if trace["name"] in _NOT_IN_THE_PAPERS:  # This also tells them apart, as there are more lines than colours.
                trace["line"] = {"dash": "dot"}
    is_named = chart.kind == "grid" or isinstance(x[0], str)
    layout = {"title": {"text": chart.title}, "yaxis": {"title": {"text": chart.y_title}}}
    return {"data": data, "layout": layout | {"xaxis": axis | ({"type": "category"} if is_named else {})}}
