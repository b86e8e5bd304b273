import json
import shlex
import string

import pytest

from tests.config.test_settings import AWKWARD
from tests.support.trained_runs import finished
from tests.support.views import Visit
from tuneboard.compat.config_files import parse_arguments
from tuneboard.compat.settings import to_settings
from tuneboard.config.presets import preset
from tuneboard.config.schema import SECTIONS, Settings
from tuneboard.config.stages import STAGES
from tuneboard.jobs import sweep
from tuneboard.jobs.preflight import Preflights
from tuneboard.messages import Message
from tuneboard_locales import languages, texts, translate
from tuneboard_webui.form import fields
from tuneboard_webui.form.draft import Draft
from tuneboard_webui.form.errors import with_labels
from tuneboard_webui.tabs.train import TrainTab, _commands


def submitted(**typed):
    (settings,) = Draft(typed).runs()
    return settings


@pytest.mark.parametrize(
    "values",
    [
        {**AWKWARD, "output_dir": None},
        {"model_name_or_path": "a/b", "dataset": "mine.csv"},
        {"dataset": "support_tickets", "val_size": 0.2, "tokens_per_step": 4096},
        {"dataset": "mine.csv", "eval_dataset": "test.csv", "packing": True, "default_system": "\n a | b, c "},
        *(preset(stage=name) for name in STAGES),
    ],
)
def test_settings_survive_the_form(values):
    original = to_settings(values)
    assert Draft.showing(original).runs() == [original]


def test_picking_ones_own_data_leaves_nothing_of_the_example():
    settings = submitted(dataset="mine.csv")
    assert (settings.dataset, settings.eval_dataset, settings.val_size) == (("mine.csv",), (), 0.1)
    assert submitted(dataset="support_tickets") == submitted() == to_settings(preset())


def test_the_preset_moves_only_what_the_user_has_not_set_and_gives_way_to_that():
    assert submitted(finetuning_type="full").learning_rate == 1e-4
    assert submitted(finetuning_type="full", learning_rate="3e-3").learning_rate == 3e-3
    settings = submitted(dataset="mine.csv", eval_dataset="test.csv")
    assert (settings.eval_dataset, settings.val_size) == (("test.csv",), 0)
    assert (submitted(val_size="50").val_size, submitted(val_size="50").eval_dataset) == (50, ())
    assert submitted(tokens_per_step="512").global_batch_size is None
    pairs = submitted(stage="dpo")
    assert (pairs.dataset, pairs.eval_dataset, pairs.val_size) == (("ticket_pairs",), (), 0.1)
    own = submitted(stage="dpo", dataset="mine.json")
    assert (own.learning_rate, own.num_train_epochs) == (1e-5, 1)


def test_changes_are_those_that_differ_in_value_and_have_an_effect():
    draft = Draft({"learning_rate": "1e-3", "seed": "7", "pref_beta": "0.3", "finetuning_type": "lora"})
    assert draft.changed == ["seed"]
    assert submitted(finetuning_type="full", lora_rank="many").lora_rank == 8


def test_the_page_writes_only_under_saves(tmp_path):
    assert submitted(output_dir="a b;$x").output_dir == "saves/SmolLM2-135M-Instruct/lora/a b;$x"
    assert submitted(output_dir="saves/mine/x").output_dir == "saves/mine/x"
    for name in ("../x", "..", "saves/../x", "saves/", str(tmp_path)):
        assert list(Draft({"output_dir": name}).problems()) == ["output_dir"]


def test_several_values_make_a_sweep_in_which_each_run_has_its_own_preset():
    runs = Draft({"finetuning_type": "lora | full", "lora_rank": "4, 16", "default_system": "a | b"}).runs()
    assert [(s.finetuning_type, s.lora_rank, s.learning_rate) for s in runs] == [
        ("lora", 4, 1e-3),
        ("lora", 16, 1e-3),
        ("full", 8, 1e-4),
    ]
    assert {settings.default_system for settings in runs} == {"a | b"}
    assert submitted(finetuning_type="full | ", learning_rate="1e-4,").learning_rate == 1e-4
    assert Draft({"seed": " | ".join(map(str, range(65)))}).problems()[""].key == "sweep.too_large"


@pytest.mark.parametrize("typed", [{"learning_rate": "0,001"}, {"cutoff_len": "4,096"}])
def test_a_decimal_comma_or_a_thousands_separator_starts_no_sweep(typed):
    assert [(key, problem.key) for key, problem in Draft(typed).problems().items()] == [(*typed, "form.unclear_comma")]


@pytest.mark.parametrize(
    "typed",
    [
        {"learning_rate": "1e-4 | 3e-4", "use_dora": "true | false"},
        {"finetuning_type": "lora | full", "seed": "1 | 2", "output_dir": "both"},
    ],
)
def test_the_command_for_a_sweep_gives_the_runs_that_start_would(typed):
    draft = Draft(typed)
    found = []
    for command in _commands(draft)["bash"].split("\n\n"):
        words = shlex.split(command.replace("\\\n", " "))[2:]
        lists = sweep.parse_sweep(words.pop()) if "--sweep" in words else {}
        found += sweep.grid(parse_arguments([word for word in words if word != "--sweep"]), lists)
    without_folder = [[each.model_copy(update={"output_dir": None}) for each in side] for side in (found, draft.runs())]
    assert without_folder[0] == without_folder[1]


def test_every_mistake_is_found_at_its_own_field():
    typed = {"learning_rate": "fast", "num_train_epochs": "-1", "model_name_or_path": "", "eval_dataset": "gone.csv"}
    assert set(Draft(typed).problems()) == set(typed)
    assert set(Draft({"val_size": "2.5"}).problems()) == {"val_size"}
    assert set(Draft({"train_on_prompt": "true", "mask_history": "true"}).problems()) == {"train_on_prompt"}


@pytest.mark.parametrize("language", languages())
def test_messages_name_labels_and_leave_the_users_words_alone(language):
    (problem,) = Draft({"learning_rate": "lora_rank {x}"}).problems().values()
    text = with_labels(problem, language)
    assert translate("field.learning_rate.label", language) in text
    assert "lora_rank {x}" in text and "learning_rate" not in text
    for key, template in texts(language).items():
        names = {name for _, name, _, _ in string.Formatter().parse(template) if name}
        if not any(spec for _, _, spec, _ in string.Formatter().parse(template)):
            assert with_labels(Message(key, **dict.fromkeys(names, "x")), language) or not template


def test_every_setting_has_a_place_and_is_found_by_its_key_and_by_its_label_in_any_language():
    placed = [*fields.ON_TOP, *(key for name in SECTIONS for key in fields.section_keys(name))]
    assert sorted(placed) == sorted(set(Settings.model_fields) - {"data_version"})
    for key in fields.KEYS:
        for query in (key, *(translate(f"field.{key}.label", language) for language in languages())):
            assert key in fields.search(query, "en")[:4], query
    others = {"dpo_beta": "pref_beta", "bf16": "compute_type", "no_cuda": "devices", "QLoRA": "quantization_bit"}
    assert {query: fields.search(query, "ja")[0] for query in others} == others


@pytest.mark.parametrize("stage", STAGES)
def test_every_field_is_drawn_for_every_goal(stage):
    form = Visit(TrainTab(Preflights()), "train", "find=e", stage=stage, seed="none yet", layout="gone").ask()
    assert form.reply["html"].count('class="field"') > 100
    assert "“Seed” cannot be none yet" in form.text and 'value="gone"' in form.reply["html"]


def test_a_run_in_the_model_field_is_trained_further(job):
    run = finished(**job, save_steps=3, default_system="be red").run
    for name in ("saves/tuned", "saves/tuned/checkpoint-3"):
        settings = submitted(model_name_or_path=name, dataset="chats.jsonl")
        assert (settings.model_name_or_path, settings.adapter_name_or_path) == (job["model_name_or_path"], name)
        assert settings.default_system == "be red"
    assert Draft({"model_name_or_path": "saves/tuned", "finetuning_type": "full"}).problems()
    assert json.loads((run.path / "adapter_config.json").read_text())["r"] == settings.lora_rank


def test_a_rewards_own_settings_come_and_go_with_it_and_the_weights_stay_with_their_rewards():
    typed = {"stage": "grpo", "reward_weights": "2, 0.5"}
    assert (submitted(**typed).reward_funcs, submitted(**typed).reward_length) == (("math", "length"), 8)
    for name in ("regex", "math", "length"):
        typed |= Draft(typed).with_reward_toggled(name)
    assert (typed["reward_funcs"], typed["reward_weights"]) == ("regex", "1")
    assert {key: problem.key for key, problem in Draft(typed).problems().items()} == {
        "reward_pattern": "form.is_needed"
    }
    settings = submitted(**typed, reward_pattern="a | b")
    assert (settings.reward_pattern, settings.reward_length) == ("a | b", None)


def test_the_permission_to_run_a_models_code_is_for_that_model_alone():
    form = Visit(TrainTab(Preflights()), "train", model_name_or_path="a/b", trust_remote_code="true", seed="none yet")
    assert form.ask().ask(learning_rate="1e-3").typed["train"]["trust_remote_code"] == "true"
    assert "trust_remote_code" not in form.ask(model_name_or_path="a/c").typed["train"]
