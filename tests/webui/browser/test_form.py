"""The Train tab, up to the click on Start."""

import json
import re
import subprocess

from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import (
    RUN_TIMEOUT,
    choose,
    click,
    enter,
    expect_checked,
    open_tab,
    pick,
    setting,
    visit,
)
from tuneboard.config import user, workspace
from tuneboard.runs import store
from tuneboard_locales import languages, translate
from tuneboard_webui.form.fields import MAIN

MODEL = "model_name_or_path"


def test_the_first_screen_holds_the_whole_start_and_the_preflight_follows_the_form(dashboard, page, job, home):
    visit(page, dashboard)
    expect_checked(page)
    for control in (".goals", f"#{MODEL}", "#dataset", *(f"#{key}" for key in MAIN), "#verdict > div", "#start"):
        expect(page.locator(control)).to_be_in_viewport(ratio=1)
    expect(page.locator("#train-example mark")).to_contain_text('{"issue": ')

    expect(page.locator("#pref_beta")).to_be_hidden()
    page.get_by_label("Prefer good answers").check()
    expect(page.locator("#pref_beta")).to_be_visible()
    expect(page.locator("#dataset")).to_have_value("ticket_pairs")
    expect(page.locator("#train-example")).to_contain_text("With the rejected answer", timeout=RUN_TIMEOUT)
    page.get_by_label("Answer like my examples").check()

    pick(page, "dataset", "chats.jsonl")
    expect(page.locator("#report .rows_read dd")).to_have_text("22")
    expect(page.locator("#report .held_out_rows dd")).not_to_have_text("0")
    page.locator("#cutoff_len").fill("40")
    expect(page.locator("#report text.cutoff")).to_have_text("cutoff 40")
    expect(page.locator("#train-problems li").first).to_be_visible()
    page.get_by_role("button", name="Reset Context length").click()
    expect(page.locator("#train-problems")).to_be_hidden()

    choose(page, "train-section", "optimizer")
    expect(page.locator("#more-momentum")).to_be_hidden()
    page.locator("#learning_rate").fill("1e-3")
    page.locator("#more-layer_decay").fill("0.5")
    rates = page.locator("#groups td:nth-child(2)")
    expect(rates).to_have_text(["5.00e-04", "2.50e-04"])
    page.locator("#more-lr_multipliers").fill("<b>: 2")
    expect(page.locator("#mistakes")).to_contain_text("names <b>, which matches no trained parameter")
    page.locator("#more-lr_multipliers").fill("lora_B: 10")
    expect(rates).to_have_text(["5.00e-03", "2.50e-03", "5.00e-04", "2.50e-04"])
    expect(page.locator("#groups .key")).to_have_text(["layers", "layers ×10"])

    page.locator("#more-lr_multipliers").fill("")
    choose(page, "train-section", "lean_optimizers")
    expect(page.locator("#more-use_adam_mini")).to_be_visible()
    expect(page.locator("#more-use_galore")).to_be_hidden()  # LoRA cannot have it
    page.locator("#finetuning_type").select_option("full")
    expect(page.locator("#more-galore_rank")).to_be_hidden()
    page.locator("#more-use_galore").check()
    page.locator("#more-galore_target").fill("nowhere")
    expect(page.locator("#mistakes")).to_contain_text("“GaLore layers” names nowhere")
    page.locator("#more-use_galore").uncheck()

    # The whole read may be over between two looks of the test, so the page itself takes note.
    tiny.write_rows(home / "data" / "large.jsonl", tiny.chats(8000))
    page.evaluate("""new MutationObserver(() => (window.sampled ||= document.querySelector(".sample")?.innerText))
        .observe(document.body, { childList: true, subtree: true })""")
    enter(page, "dataset", "large.jsonl")
    expect(page.locator("#report .rows_read dd")).to_have_text("8,000", timeout=RUN_TIMEOUT)
    assert "a sample of the first 200 rows" in page.evaluate("window.sampled")


def test_a_mistake_is_shown_at_its_field_in_every_language_and_no_box_swaps_its_text(dashboard, page, job, home):
    visit(page, dashboard)
    page.locator("#learning_rate").fill("<b>fast</b>")
    error = page.locator("#learning_rate-about .error")
    expect(error).to_have_text("“Learning rate” cannot be <b>fast</b>. It takes: a number or auto.")
    assert set(languages()) == {"en", "zh", "ru", "ko", "ja"}
    for language in ("ru", "ko", "ja", "zh", "en"):
        page.locator("#language").select_option(language)
        expect(error).to_contain_text(translate("field.learning_rate.label", language))
        expect(error).to_contain_text(translate("expected.number", language))
        expect(page.locator("html")).to_have_attribute("lang", language)
        expect(page.locator("#runs-tab-button")).to_have_text(translate("page.runs_tab", language))
        expect(page.locator("#learning_rate")).to_have_value("<b>fast</b>")
    expect(page.locator("#start")).to_be_disabled()
    page.locator("#learning_rate").fill("1e-3")
    expect(error).to_be_hidden()

    model, about = page.locator(f"#{MODEL}"), page.locator(f"#{MODEL}-about .error")
    for name, words in (("", "Model"), ("gpt2", "gpt2 is not a folder here"), ("/no/such", "neither a folder")):
        enter(page, MODEL, name)
        expect(about).to_contain_text(words, timeout=RUN_TIMEOUT, ignore_case=True)
        expect(model).to_have_value(name)
        expect(page.locator("#start")).to_be_disabled()
    model.clear()
    model.press_sequentially("sees images")
    expect(page.get_by_role("option", name="Qwen3-VL · 2B")).to_be_visible()
    expect(page.locator("[role=option]", has_not_text="sees images")).to_have_count(0)
    page.get_by_role("option", name="Qwen3-VL · 2B").click()
    expect(model).to_have_value("Qwen/Qwen3-VL-2B-Instruct")

    enter(page, MODEL, job[MODEL])
    enter(page, "dataset", "absent.csv")
    expect(page.locator("#dataset-about")).to_contain_text("There is no dataset called absent.csv")
    expect(about).to_be_hidden()
    enter(page, "dataset", "chats.jsonl")
    expect_checked(page)
    assert not store.all_runs()


def test_settings_are_found_marked_reset_saved_and_given_as_a_command(dashboard, page):
    visit(page, dashboard)
    first_found = page.locator("#panel-found .field").first
    for words, key in {
        "warmup_ratio": "warmup_ratio",
        "context length": "cutoff_len",
        "neat_packing": "packing",
        translate("field.weight_decay.label", "ja"): "weight_decay",
    }.items():
        page.locator("#train-find").fill(words)
        expect(first_found).to_have_id(f"more-{key}-field")
    page.locator("#train-find").fill("use_kt")
    expect(page.locator("#panel-found")).to_contain_text("use_kt is not supported")

    system = 'Say "it\'s {ok}" $HOME'
    setting(page, "default_system").fill(system)
    setting(page, "enable_thinking").select_option("false")
    expect(page.locator("#lora_rank")).to_be_visible()
    page.locator("#finetuning_type").select_option("oft")
    expect(page.locator("#lora_rank")).to_be_hidden()
    page.locator("#num_train_epochs").fill("7")
    expect(page.locator("#num_train_epochs-field")).to_have_attribute("data-changed", "")
    choose(page, "train-panel", "changed")
    expect(page.locator("#panel-changed .field")).to_have_count(3)
    setting(page, "ray_init_kwargs").fill("{runtime_env: {env_vars: {HF_TOKEN: do-not-store}}}")
    assert "do-not-store" not in page.evaluate("JSON.stringify(localStorage)")
    choose(page, "train-panel", "changed")

    page.reload()
    expect(page.locator("#more-default_system")).to_have_value(system)
    choose(page, "train-panel", "command")
    pasted = page.locator("#bash-command").text_content().replace(" train ", " config --json ", 1)
    resolved = json.loads(subprocess.check_output(["bash"], input=pasted, text=True))["settings"]
    wanted = {"default_system": system, "enable_thinking": False, "finetuning_type": "oft", "num_train_epochs": 7}
    assert resolved.items() >= wanted.items()

    choose(page, "train-panel", "configs")
    enter(page, "train-config_name", "mine")
    expect(page.locator("#train-notes")).to_have_text("Saved llamaboard_config/mine.yaml.")
    click(page, "Save")
    expect(page.locator("#train-config_name-about")).to_contain_text("exists")
    choose(page, "train-panel", "changed")
    click(page, "Reset these")
    expect(page.locator("#panel-changed")).to_contain_text("Every setting is as in the preset")
    expect(page.locator("#num_train_epochs")).to_have_value("1")
    click(page, "Clear the form")
    expect(page.locator("#finetuning_type")).to_have_value("lora")

    path = workspace.configs() / "mine.yaml"
    path.write_text(path.read_text().replace("trust_remote_code: false", "trust_remote_code: true"))
    choose(page, "train-panel", "configs")
    click(page, "Load")
    expect(page.locator("#train-notes")).to_contain_text("stays off")
    expect(page.locator("#finetuning_type")).to_have_value("oft")
    expect(setting(page, "default_system")).to_have_value(system)
    expect(setting(page, "trust_remote_code")).not_to_be_checked()


def test_the_language_and_a_models_folder_are_remembered_and_a_broken_file_is_set_aside(dashboard, page, tiny_model):
    (workspace.cache() / "user_config.yaml").write_text("lang: [")
    visit(page, dashboard, "runs")
    expect(page.locator("#header-notes")).to_contain_text("empty or broken")
    click(page, "Close")
    expect(page.locator("#header-notes")).to_be_hidden()

    open_tab(page, "train")
    enter(page, MODEL, "Qwen/Qwen3-0.6B")
    expect(page.locator(f"#{MODEL}-about .error")).to_contain_text("Qwen3-0.6B", timeout=RUN_TIMEOUT)
    choose(page, "train-section", "model")
    enter(page, "train-model_folder", tiny_model)
    expect_checked(page)
    assert user.load().path_dict == {"Qwen/Qwen3-0.6B": str(tiny_model)}
    page.locator("#language").select_option("zh")
    expect(page.locator("#start")).to_have_text("开始")

    page.reload()
    expect(page.locator("#start")).to_have_text("开始")
    expect(page.locator("#train-tab-button")).to_have_text(translate("page.train_tab", "zh"))
    expect(page.locator("#train-model_folder")).to_have_value(re.compile(f"{tiny_model.name}$"))


def test_streaming_shows_its_buffer_and_says_that_the_preflight_saw_a_sample(dashboard, page, home):
    tiny.write_rows(home / "data" / "many.jsonl", [{"prompt": f"cat {n}", "response": "dog"} for n in range(1010)])
    visit(page, dashboard)
    pick(page, "dataset", "many.jsonl")
    choose(page, "train-section", "large_data")
    expect(page.locator("#more-buffer_size")).to_be_hidden()
    page.locator("#more-streaming").check()
    expect(page.locator("#mistakes")).to_contain_text("must be a number of rows")
    expect(page.locator("#more-buffer_size")).to_be_visible()
    setting(page, "val_size").fill("2")
    expect(page.locator("#mistakes")).to_contain_text("streaming needs “Steps”")
    setting(page, "max_steps").fill("50")
    expect_checked(page)
    expect(page.locator("#report .sample")).to_contain_text("a sample of the first 1,008 rows")
    expect(page.locator("#report .tokens")).to_be_hidden()
