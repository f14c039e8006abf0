"""What `evaluate` prints and writes."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import wherenext as wn

HOSTILE = "=a|b & <i>c</i> \\input{x} 5% $_[red]\x1b[2J\u2028\nd"


def test_a_label_stays_text(village):
    comparison = wn.compare(village, {HOSTILE: "frequent", "plain": "popular"})
    assert json.loads(comparison.render("json"))["results"][0]["model"] == HOSTILE
    assert pl.read_csv(comparison.render("csv").encode())["model"][0] == "'" + HOSTILE
    assert r"| =a\|b \& \<i\>c\</i\> \\input{x} 5% \$\_\[red\] \[2J d | 0." in comparison.render("markdown")
    assert (
        r"=a\textbar{}b \& \textless{}i\textgreater{}c\textless{}/i\textgreater{} \textbackslash{}input\{x\} "
        r"5\% \$\_{[}red{]} {[}2J d & 0."
    ) in comparison.render("latex")


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "csv", "json"])
def test_a_label_cannot_drive_the_terminal(command, village, form):
    name = "[red]\x1b[2Jmine.csv"
    Path(name).write_text(f"query,place\n0,{village.visits['place'][0]}\n")
    printed = command(f"evaluate visits.csv --format {form} --predictions", name)
    assert "\x1b" not in printed.out + printed.err
    assert re.search("red.*2Jmine", printed.out)


def test_every_form_holds_the_same_figures(command):
    models = "--model frequent --model bpr:dim=4 --set epochs=2 -k 3 -k 7 --time-given"
    table = command(
        f"evaluate visits.csv {models} --out r.json --out r.csv --out r.md --out r.tex --ranks ranks.parquet"
    )
    summary = json.loads(Path("r.json").read_text())
    assert (summary["queries"], summary["time_given"], summary["metric"]) == (151, True, "recall@7")
    assert summary["results"][1]["settings"].items() >= {"dim": 4, "epochs": 2}.items()
    assert pl.read_csv("r.csv")["recall@7"].to_list() == [result["recall@7"] for result in summary["results"]]
    for text in table.out, Path("r.md").read_text(), Path("r.tex").read_text():
        assert "time of the next visit given" in text
        assert all(f"{result[name]:.3f}" in text for result in summary["results"] for name in ("mrr", "ndcg@3"))
    assert re.search(r"train +30 +\d+ +1,20\d", table.out)
    assert pl.read_parquet("ranks.parquet").height == 2 * 151


def test_the_files_of_split_serve_as_a_ready_made_split_and_to_fit(command):
    def mrr(arguments):
        return json.loads(command(f"evaluate {arguments} --json").out)["results"][0]["mrr"]

    command("split visits.csv --out s")
    command("fit s/train.csv --model nearby --out m.wherenext")
    parts = "--train s/train.csv --validation s/validation.csv --test s/test.csv"
    assert mrr("visits.csv --model nearby") == mrr(f"{parts} --model nearby") == mrr("visits.csv --model m.wherenext")


@pytest.mark.parametrize(
    "line",
    [
        "evaluate train.csv --model frequent --out train.csv",
        "evaluate train.csv --model frequent --ranks link.csv",
        "evaluate visits.csv --predictions train.csv --out train.csv",
        "evaluate --train visits.csv --test train.csv --model frequent --out train.csv",
        "split train.csv --out .",
        "tune train.csv --model nearby --out train.csv",
        "reproduce visits.csv --second train.csv --out train.csv",
    ],
)
def test_an_output_never_replaces_an_input(command, line):
    content = Path("visits.csv").read_bytes()
    Path("train.csv").write_bytes(content)
    Path("link.csv").symlink_to("train.csv")
    assert "is also an input" in command(line, status=1).err
    assert Path("train.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate", "Give files of check-ins"),
        ("evaluate --train visits.csv", "needs a train part and a test part"),
        ("evaluate visits.csv --model frequnt", 'Did you mean "frequent"'),
        ("evaluate visits.csv --model frequent --set dim=3", "none of the models"),
        ("evaluate visits.csv --rule only=new", "not a rule"),
        ("evaluate visits.csv --out r.xlsx", "End its name in"),
        ("evaluate visits.csv --out r.csv --ranks ./r.csv", "a file of its own"),
        ("split visits.csv --out s --format xml", "Unknown format"),
        ("tune visits.csv --model nearby --metric best", "Unknown metric"),
        ("models meapt", 'Did you mean "meap-t"'),
    ],
)
def test_a_mistake_is_one_message(command, line, message):
    printed = command(line, status=1)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


def test_models_lists_every_setting_with_its_meaning(command):
    for model in json.loads(command("models --json").out)["models"]:
        assert all(model["help"][setting] for setting in model["settings"])
        assert f"{model['model']}: " in command("models").out
    assert "tau_hours" in command("models meap-t").out
