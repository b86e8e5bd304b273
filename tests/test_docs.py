import re
import shlex

import pytest

from launch import ROOT
from tuneboard.cli import COMMANDS
from tuneboard.config.reference import reference_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_reference_is_current():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == reference_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists()
    for line in re.findall(r"^(?:tuneboard|python launch\.py) (\w.*?)\\?$", text, re.MULTILINE):
        assert shlex.split(line, comments=True)[0] in (*COMMANDS, "test")
    assert text.startswith("# ")
