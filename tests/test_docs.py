import re
import shlex

import pytest

from launch import ROOT
from tuneboard.cli import COMMANDS, check, main
from tuneboard.config.reference import reference_page
from tuneboard.jobs import submit
from tuneboard.runs import store

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Understood(Exception):
    """A command has accepted its arguments, and would now open a model, a dataset or a run."""


def commands_in(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    lines = re.findall(r"^(?:tuneboard|python launch\.py) (\w.*)$", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_settings_reference_is_current():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == reference_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)
    for command, *_ in commands_in(page):
        assert command in (*COMMANDS, "test", "install")
    assert text.startswith("# ")


def test_the_paths_in_the_contributors_guide_exist():
    named = re.findall(r"`([\w/]+/\w*(?:\.py)?)`", (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    assert len(named) > 20
    roots = (ROOT, ROOT / "engine/tuneboard", ROOT / "webui/tuneboard_webui")
    missing = [name for name in named if not any((root / name).exists() for root in roots)]
    assert missing in ([], ["tests/webui/browser/screenshots/"])


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert [page.name for page in manual if f"(docs/{page.name})" not in readme.read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("name", ["README.md", "docs/first-fine-tune.md"])
def test_a_newcomers_commands_are_understood(name, monkeypatch):
    def understood(*_, **__):
        raise Understood

    for module, function in ((submit, "submit"), (store, "find_run"), (check, "check_inputs")):
        monkeypatch.setattr(module, function, understood)
    commands = [words for words in commands_in(ROOT / name) if words[0] != "test"]
    assert {"check", "train", "export"} <= {words[0] for words in commands}
    for words in commands:
        with pytest.raises(Understood):
            main(words)
        assert main([*words, "--no_such_setting", "1"]) == 2
