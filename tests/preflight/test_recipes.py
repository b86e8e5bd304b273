"""The recipes in docs/scaling.md, checked on configs of the same shapes that have no weights."""

import json
import re

import pytest
from transformers import AutoConfig

from launch import ROOT
from tests.preflight.test_quote import GIB, LLAMA_8B, LLAMA_70B, QWEN_235B
from tests.support import tiny
from tuneboard.cli import main
from tuneboard.preflight import memory_estimate, report

PAGE = (ROOT / "docs" / "scaling.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("\n## Recipes")[2].partition("\n## ")[0]
ROWS = re.findall(r"^\| (\d+B) \| (\d+) \| (.+?) \| `(.+)` \| ([\d,]+) \|$", SECTION, re.MULTILINE)
LLAMA = {"model_type": "llama", "vocab_size": 128_256, "num_key_value_heads": 8}
QWEN = {"model_type": "qwen3_moe", "vocab_size": 151_936, "num_key_value_heads": 4, "intermediate_size": 12288}
SHAPES = {"8B": {**LLAMA, **LLAMA_8B}, "70B": {**LLAMA, **LLAMA_70B}, "235B": {**QWEN, **QWEN_235B}}


def test_there_is_a_recipe_for_each_model_and_number_of_gpus():
    fitting = {(model, gpus) for model, gpus, trains, *_ in ROWS if trains != "Does not fit"}
    assert fitting == {(model, gpus) for model in SHAPES for gpus in ("8", "64", "512")}
    assert len(ROWS) == len(re.findall(r"^\| \d", SECTION, re.MULTILINE))


@pytest.mark.parametrize("model", SHAPES)
def test_check_gives_each_recipes_memory_without_weights(model, home, tmp_path, capsys, monkeypatch):
    config = AutoConfig.for_model(**SHAPES[model], dtype="bfloat16", max_position_embeddings=8192, eos_token_id=2)
    config.save_pretrained(tmp_path)
    tiny.make_tokenizer().save_pretrained(tmp_path)
    rows = [{"prompt": word, "response": f"{word} " * 5000} for word in tiny.WORDS[:2]]
    given = [f"model_name_or_path={tmp_path}", f"dataset={tiny.write_rows(home / 'long.jsonl', rows)}"]
    (home / "large.yaml").write_text(re.search(r"```yaml\n(.*?)```", SECTION, re.DOTALL)[1])
    loaded = report.Loaded()
    monkeypatch.setattr(report, "Loaded", lambda: loaded)  # as in the dashboard, the empty model is built once
    monkeypatch.setattr(memory_estimate, "_remedies", lambda *_: ())  # the page states none, and the search is slow

    stated, found = {}, {}
    for _, gpus, trains, settings, memory in sorted(
        (row for row in ROWS if row[0] == model), key=lambda row: row[2] == "LoRA"
    ):
        assert main(["check", str(home / "large.yaml"), "--json", "--gpu", "H100", *settings.split(), *given]) == 0
        quote = json.loads(capsys.readouterr().out)
        assert quote["tokens"] == 2 * 4096 and quote["download_bytes"] == pytest.approx(2e9 * int(model[:-1]), rel=0.01)
        stated[settings] = (int(gpus), trains != "Does not fit", pytest.approx(int(memory), abs=1))
        found[settings] = (quote["processes"], quote["fits"], quote["memory_bytes"] / GIB)
    assert found == stated
