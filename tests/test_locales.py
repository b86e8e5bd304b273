import ast
import re
from string import Formatter

import pytest

from launch import ROOT
from tuneboard.config.schema import Settings
from tuneboard_locales import FALLBACK_LANGUAGE, languages, texts, translate

ENGLISH = texts(FALLBACK_LANGUAGE)
SOURCES = [path for folder in ("engine", "webui") for path in (ROOT / folder).rglob("*.py")]


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


@pytest.mark.parametrize("language", sorted(set(languages()) - {FALLBACK_LANGUAGE}))
def test_each_language_has_the_keys_and_placeholders_of_english(language):
    assert {key: placeholders(text) for key, text in texts(language).items()} == {
        key: placeholders(text) for key, text in ENGLISH.items()
    }


def test_every_setting_has_a_label_and_help():
    assert {f"field.{key}.{part}" for key in Settings.model_fields for part in ("label", "help")} <= set(ENGLISH)


def test_every_message_in_the_source_exists_and_gets_its_values():
    makers = re.compile(r"Message|translate|say|(Input|Explained|UnusableRow)Error")
    calls = [
        call
        for path in SOURCES
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and makers.fullmatch(ast.unparse(call.func).rpartition(".")[2])
        if call.args and isinstance(call.args[0], ast.Constant)
    ]
    assert len(calls) > 100
    for call in calls:
        given = {keyword.arg for keyword in call.keywords}
        assert placeholders(ENGLISH[call.args[0].value]) <= given or None in given, ast.unparse(call)


def test_every_text_in_the_templates_exists():
    templates = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "webui").rglob("*.html"))
    named = re.findall(r"""(?:say|Message)\(["'](\w+\.[\w.]*\w)["'](?! ~)""", templates)
    assert len(named) > 150
    assert [key for key in named if key not in ENGLISH] == []


def test_an_unknown_language_falls_back_to_english():
    assert translate("page.start", "../xx") == "Start"
