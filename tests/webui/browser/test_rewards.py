"""Training by a reward, from the form to the rollouts."""

from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import RUN_TIMEOUT, click, expect_status, faults_of, pick, setting, visit
from tests.webui.browser.conftest import SCREENSHOTS
from tuneboard.runs import rollouts, store

REWARD = """
def vowels(completions, **_):
    return [sum(map(str(completion).count, "aeiou")) / 10 for completion in completions]
"""


def test_a_reward_is_chosen_tried_and_trained_on_prompts_alone(job, home, dashboard, page):
    tiny.write_rows(
        home / "data" / "prompts.jsonl", [{"prompt": f"{a} {b}"} for a in tiny.WORDS for b in tiny.WORDS[:3]]
    )
    (home / "rewards").mkdir()
    (home / "rewards" / "mine.py").write_text(REWARD)
    visit(page, dashboard)
    page.get_by_label("Improve by a reward").check()
    pick(page, "dataset", "prompts.jsonl")
    expect(page.locator("#reward_funcs-field .error")).to_have_text("Choose at least one reward.")
    click(page, "rewards/mine.py:vowels")
    click(page, "Length")
    expect(page.locator("#reward_length-field .error")).to_be_visible()
    for key, value in {"reward_length": "4", "max_new_tokens": "6", "num_generations": "4"}.items():
        page.locator(f"#{key}").fill(value)
    setting(page, "max_steps").fill("3")

    page.locator("#try-reward").click()
    expect(page.locator("#trial-done")).to_be_visible(timeout=RUN_TIMEOUT)
    expect(page.locator("#panel-trial .warning").first).to_contain_text("cut off")
    first = page.locator(".trial-prompt").first
    expect(first.locator("th")).to_have_text(["Completion", "Reward", "vowels", "length"])
    expect(first.locator("tbody tr")).to_have_count(4)
    page.screenshot(path=SCREENSHOTS / "reward-trial.png", full_page=True)
    assert not faults_of(page) and not store.all_runs()

    page.locator("#start").click()
    expect_status(page, "finished")
    expect(page.locator("#headline")).to_contain_text("Reward went from")
    for title in ("Reward", "Each reward", "Completion length", "Entropy", "Share of prompts with equal rewards"):
        expect(page.locator("#run-curves").get_by_role("img", name=title, exact=True)).to_be_visible()
    click(page.locator("#rollouts"), "Previous")
    expect(page.locator("#rollouts h3")).to_have_text("Rollouts of step 2")
    best, *_, worst = rollouts.read_step(store.all_runs()[0].rollouts, 2)[0].completions
    row = page.locator("#rollouts tbody tr").first
    expect(row.locator("b")).to_have_text([f"{line['reward']:.3g}" for line in (best, worst)])
    click(row, "All 4")
    expect(page.locator("#rollouts .completions tbody tr")).to_have_count(4)
    assert not faults_of(page)
