import re

import pytest
from playwright.sync_api import expect
from transformers import AutoConfig

from tests.support import tiny
from tests.support.dashboard import Dashboard
from tests.support.page import RUN_TIMEOUT, click, enter, expect_status, faults_of, visit
from tests.webui.browser.conftest import SCREENSHOTS
from tuneboard.config import user


@pytest.fixture
def calibrating_dashboard(home, tmp_path, tiny_model):
    user.remember(last_model=str(tiny_model))
    server = Dashboard(tmp_path / "dashboard.log", variables={"TUNEBOARD_CALIBRATE": "1"}).start()
    yield server
    server.kill()
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


def test_from_the_cards_to_a_run_that_shows_its_promise(calibrating_dashboard, page, home, tiny_model):
    sizes = {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 4, "num_attention_heads": 64}
    AutoConfig.for_model("llama", dtype="bfloat16", eos_token_id=2, **sizes).save_pretrained(home / "large")
    tiny.make_tokenizer().save_pretrained(home / "large")
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(8))
    visit(page, calibrating_dashboard, panel="gpus")
    page.locator("#finetuning_type").select_option("full")
    enter(page, "model_name_or_path", home / "large")
    enter(page, "dataset", "chats.jsonl")

    small, large = page.locator("#card-price_RTX4090"), page.locator("#card-price_H200")
    expect(small).to_contain_text("This changes what is learned.", timeout=RUN_TIMEOUT)
    expect(large.locator(".badge")).to_have_text("yes", timeout=RUN_TIMEOUT)
    page.locator("#price_H200").fill("cheap")
    expect(large.locator(".cost")).to_contain_text("Type a number")
    page.locator("#price_H200").fill("$3.60")
    expect(large.locator(".cost")).to_have_text(re.compile(r"0\.\d\d to 0\.\d\d"))
    enter(page, "train-other_gpu", "32 GB")
    expect(page.locator("#card-price_32GB")).to_be_visible()
    page.screenshot(path=SCREENSHOTS / "cards.png", full_page=True)
    assert not faults_of(page)

    click(small, "Use finetuning_type: lora")
    expect(page.locator("#finetuning_type")).to_have_value("lora")
    expect(page.locator("#train-notes")).to_contain_text("This changes what is learned.")
    enter(page, "model_name_or_path", tiny_model)
    expect(page.locator("#quote .disk dd")).to_have_text(re.compile("KiB"), timeout=RUN_TIMEOUT)
    expect(page.locator("#quote .time dd")).to_have_text(re.compile(r"about \d+ s"), timeout=RUN_TIMEOUT)
    quoted = page.locator("#quote .time dd").inner_text().removeprefix("about ")
    page.screenshot(path=SCREENSHOTS / "quote.png", full_page=True)
    page.locator("#start").click()
    expect_status(page, "finished")
    expect(page.locator("#run-quote tbody tr").first).to_have_text(re.compile(rf"Time\s*{quoted}\s*\d+ s [+-]\d+%"))
    assert not faults_of(page)
