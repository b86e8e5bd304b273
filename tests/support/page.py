"""What a user does in the page. Each step waits for what the page shows, and never for a fixed time."""

import csv

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tuneboard_webui.render.templates import address

#: How long to wait for anything that needs a worker, in milliseconds.
RUN_TIMEOUT = 120_000
#: It would set the title, or show 49, if the page took it for HTML or for a template.
MARKUP = "<img src=x onerror=document.title=1> {{7*7}} ${7*7}"
#: This returns what axe-core finds serious or critical, and the page's own faults of layout.
_FAULTS = """async () => {
    const mild = axe._audit.rules.filter(({ impact }) => impact === "minor" || impact === "moderate");
    const rules = Object.fromEntries(mild.map(({ id }) => [id, { enabled: false }]));
    const { violations: grave } = await axe.run({ resultTypes: ["violations"], rules });
    const faults = grave.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    if (document.documentElement.scrollWidth > innerWidth) faults.push("It scrolls sideways.");
    for (const button of document.querySelectorAll(".tb :is(button, .button)")) {
        if (button.scrollWidth > button.clientWidth + 1) faults.push(`Its text does not fit: ${button.outerHTML}`);
    }
    return faults;
}"""


def faults_of(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    return page.evaluate(_FAULTS)


def visit(page, dashboard, tab="train", **params):
    """Go to a view's address, which loads the page only the first time."""
    page.goto(f"{dashboard.url}/{address(tab, **params)}")
    expect(page.locator(f"#{tab}-view .tb > *").first).to_be_visible()


def open_tab(page, tab):
    page.locator(f"#{tab}-tab-button").click()
    expect(page.locator(f"#{tab}-view .tb > *").first).to_be_visible()


def click(place, name):
    """Click the one visible button or link that has this text."""
    place.get_by_role("button", name=name, exact=True).or_(place.get_by_role("link", name=name, exact=True)).click()


def choose(page, group, value):
    """Click one of a group of buttons, and wait until the view is drawn for it."""
    button = page.locator(f"#{group} > [value='{value}']")
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")


def unfold(page, name):
    if page.locator(f"#{name}").get_attribute("open") is None:
        page.locator(f"#{name} > summary").click()


def enter(page, field, text):
    """Type a name into a field that has a list, and keep it."""
    page.locator(f"#{field}").fill(str(text))
    page.locator(f"#{field}").press("Enter")


def pick(page, field, text):
    page.locator(f"#{field}").click()
    page.locator(f"#{field}-options").get_by_text(text, exact=True).click()


def setting(page, key):
    """Search the form for a setting, and return its field."""
    page.locator("#train-find").fill(key)
    field = page.locator(f"#panel-found .field:first-child #more-{key}")
    expect(field).to_be_visible()
    return field


def upload(page, field, files):
    with page.expect_file_chooser() as chooser:
        page.locator(f"[data-picks-file={field}]").click()
    chooser.value.set_files(files)


def download(page, button):
    with page.expect_download() as started:
        page.locator(f"#{button}").click()
    return started.value.path()


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def expect_checked(page):
    """Wait until the pre-flight has read the whole dataset and allows a start."""
    expect(page.locator("#verdict:is([data-state=ready], [data-state=warned])")).to_be_visible(timeout=RUN_TIMEOUT)


def expect_status(page, status, place="run-title"):
    expect(page.locator(f"#{place} .badge").first).to_have_attribute("data-status", status, timeout=RUN_TIMEOUT)


def restart(page, dashboard):
    """End the dashboard under an open page that is following something, and start it again."""
    dashboard.kill()
    expect(page.locator("#header-view .offline")).to_be_visible()
    dashboard.start()
    expect(page.locator("#header-view .offline")).to_be_hidden()


def send(page, text):
    expect(page.locator("#chat-entry [type=submit]")).to_be_enabled()
    enter(page, "chat-message", text)


def ask(page, text):
    """Send a question, and return the finished answers by side: base and tuned."""
    asked = page.locator("#chat-tuned .asked").count()
    send(page, text)
    expect(page.locator("#chat-tuned .asked")).to_have_count(asked + 1)
    expect(page.locator("#chat-entry [type=submit]")).to_be_enabled(timeout=RUN_TIMEOUT)
    answers = {side: page.locator(f"#chat-{side} .answer p") for side in ("base", "tuned")}
    return {side: answer.last.text_content() for side, answer in answers.items() if answer.count()}


def unload(page):
    page.locator("#chat-unload").click()
    expect(page.locator("#chat-status")).to_have_text("No model is loaded.")
