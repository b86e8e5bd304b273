"""Chat, with text, pictures and audio."""

from playwright.sync_api import expect

from tests.support import audio, tiny, vision
from tests.support.page import (
    MARKUP,
    RUN_TIMEOUT,
    ask,
    click,
    enter,
    faults_of,
    open_tab,
    send,
    unfold,
    unload,
    upload,
    visit,
)
from tests.support.running import survivors, wait_until
from tests.support.trained_runs import QUESTION, finished, greedy_text

SYSTEM = {"role": "system", "content": "blue bird"}


def test_both_answers_stay_in_view_stay_text_and_can_be_stopped(job, home, dashboard, page):
    answer = {"role": "assistant", "content": "<b>red</b> ![x](y)"}
    tiny.write_rows(home / "data" / "rows.jsonl", [{"messages": [SYSTEM, *QUESTION, answer]}] * 6)
    model = tiny.save_model(home / "long", max_position_embeddings=2**16)
    own = {"model_name_or_path": str(model), "dataset": "rows.jsonl", "finetuning_type": "full", "max_steps": 40}
    trained = finished(**job | own)
    visit(page, dashboard, "runs", run="tuned")
    click(page, "Chat")
    expect(page.locator("#models-model")).to_have_value("saves/tuned")

    unfold(page, "chat-sampling")
    page.locator("#models-temperature").fill("9")
    send(page, "red cat runs")
    expect(page.locator("#models-temperature-about")).to_contain_text("“Temperature” cannot be 9")
    page.locator("#models-temperature").fill("0")
    page.locator("#models-max_new_tokens").fill("24")
    answers = ask(page, "red cat runs")
    assert answers["tuned"] == answer["content"] == greedy_text(trained, [SYSTEM, *QUESTION], 24)
    assert answers["base"] not in ("", answers["tuned"])
    expect(page.locator("#chat-own-system")).to_contain_text("blue bird")
    ask(page, MARKUP)
    expect(page.locator("#chat-tuned .asked").last).to_have_text(MARKUP)
    expect(page.locator("#chat-sides :is(img, b)")).to_have_count(0)
    assert not faults_of(page)
    page.reload()
    expect(page.locator("#chat-tuned .asked")).to_have_count(2)

    page.locator("#chat-clear").click()
    expect(page.locator("#chat-tuned")).to_be_hidden()
    unfold(page, "chat-sampling")
    page.locator("#models-temperature").fill("0")
    page.locator("#models-max_new_tokens").fill("60000")
    send(page, "red cat runs")
    overflows = "(log => log && log.scrollHeight > log.clientHeight)(document.querySelector('#chat-base .transcript'))"
    page.wait_for_function(overflows, timeout=RUN_TIMEOUT)
    expect(page.locator("#chat-tuned .answer")).to_have_text(answer["content"])
    for kept in ("#chat-tuned .answer", "#chat-base .transcript", "#chat-stop"):
        expect(page.locator(kept)).to_be_in_viewport(ratio=1)
    page.locator("#chat-stop").click()
    expect(page.locator("#chat-base .answer small")).to_have_text("Stopped")
    expect(page.locator("#chat-status")).to_contain_text("is loaded")

    workers = dashboard.chat_workers()
    dashboard.kill()
    assert workers
    wait_until(lambda: not survivors(workers))


def test_images_and_video_in_the_preview_and_in_chat(home, dashboard, page, tmp_path):
    model, data = vision.save_vision_model(home / "seeing", "qwen3_vl"), home / "data"
    rows = vision.write_dataset(data, videos=True)
    trained = finished(model_name_or_path=str(model), dataset=rows.name, max_steps=1)
    shown = tmp_path / "shown.jsonl"
    shown.write_text(rows.read_text().splitlines()[5] + "\n" + rows.read_text().replace("2.png", "no.png"))

    visit(page, dashboard)
    enter(page, "model_name_or_path", model)
    upload(page, "train-upload", shown)
    captions = ["0.mov · 6 frames · 63 tokens", "3.png · 26 tokens"]
    expect(page.locator("#train-example figcaption")).to_have_text(captions, timeout=RUN_TIMEOUT)
    expect(page.locator("#train-example img").last).to_have_js_property("naturalWidth", 48)
    expect(page.locator("#train-example .rendered")).to_contain_text("<|image_pad|>×24")
    expect(page.locator("#train-problems li", has_text="no.png is not a file")).to_contain_text("Row 6")

    open_tab(page, "models")
    expect(page.locator("#models-model")).to_have_value("saves/tuned")
    unfold(page, "chat-sampling")
    page.locator("#models-max_new_tokens").fill("4")
    upload(page, "chat-attach", [data / "0.mov", data / "3.png"])
    expect(page.locator("#chat-attached")).to_contain_text("0.mov, 3.png")
    answers = ask(page, "<video>cat<image>")
    asked = vision.plain_inputs(model, vision.read_rows(rows)[5], data, ask=True)
    assert answers["tuned"].strip() == vision.greedy_text(vision.load(model, trained.folder), model, asked, 4).strip()
    expect(page.locator("#chat-tuned figcaption")).to_have_text(captions)
    expect(page.locator("#chat-attached")).to_be_hidden()
    ask(page, "blue")
    expect(page.locator("#chat-tuned .pictures")).to_have_count(1)

    workers = dashboard.chat_workers()
    unload(page)
    assert workers and not survivors(workers)


def test_the_preview_plays_audio(home, dashboard, page):
    model, rows = audio.save_audio_model(home / "hearing", "qwen2_audio"), audio.write_dataset(home / "data")
    visit(page, dashboard)
    enter(page, "model_name_or_path", model)
    upload(page, "train-upload", rows)
    expect(page.locator("#train-example figcaption")).to_have_text("0.wav · 0.5 s · 14 tokens", timeout=RUN_TIMEOUT)
    wait_until(lambda: page.locator("#train-example audio").evaluate("player => player.duration > 0.4"), 10)
