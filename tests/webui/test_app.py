import re
import threading
import time

from hypothesis import given
from hypothesis import strategies as st

from tests.support.views import Visit
from tuneboard.jobs import submit
from tuneboard.jobs.preflight import Preflights
from tuneboard.launch import control
from tuneboard.messages import Message
from tuneboard.runs.run import Run, State
from tuneboard_webui.components.answers import differences
from tuneboard_webui.components.frame import ActiveRuns
from tuneboard_webui.render.charts import ticks
from tuneboard_webui.tabs import evaluate
from tuneboard_webui.tabs.datasets import DatasetsTab
from tuneboard_webui.tabs.runs import RunsTab


def failed_run(home, name):
    run = Run(home / "saves" / name)
    run.write_state(State(status="failed"))
    run.settings_file.write_text("dataset: '<i>rows</i>'")
    return run


def test_resume_waits_until_abort_has_tidied_up(monkeypatch, home):
    events, aborting = [], threading.Event()

    def abort(_):
        aborting.set()
        time.sleep(0.1)
        events.append("aborted")

    monkeypatch.setattr(control, "abort", abort)
    monkeypatch.setattr(submit, "resume", lambda *_: events.append("resumed"))
    failed_run(home, "one")
    first = threading.Thread(target=Visit(ActiveRuns(), "active").ask, args=["abort", "saves/one"])
    first.start()
    assert aborting.wait(10)
    Visit(RunsTab(), "runs", "run=one").ask("resume")
    first.join()
    assert events == ["aborted", "resumed"]


def test_a_blank_setting_is_not_shown_as_null(home):
    failed_run(home, "one").settings_file.write_text("model_name_or_path: base\ndataset: null")
    for query in ("", "run=one"):
        assert "null" not in Visit(RunsTab(), "runs", query).ask().text


def test_a_review_is_offered_only_for_a_run_that_read_its_files_whole(home):
    run = failed_run(home, "one")
    run.write_state(State(status="finished"))
    for setting, is_offered in (("streaming: false", True), ("streaming: true", False), ("tokenized_path: t", False)):
        run.settings_file.write_text(f"dataset: rows.csv\n{setting}")
        page = Visit(RunsTab(), "runs", "run=one").ask().reply["html"]
        assert 'id="run-continue"' in page and ('id="run-review"' in page) == is_offered


def test_only_actions_can_be_called_and_only_uploads_are_taken_in(home):
    (home / "private.csv").write_text("a,b\n1,2\n")
    library = Visit(DatasetsTab(Preflights()), "datasets")
    assert not library.ask("use_dataset", "x").reply["go_to"]
    assert "Upload it again" in library.ask("upload", str(home / "private.csv")).text
    assert not (home / "data" / "private.csv").exists()


def test_no_row_is_sent_by_a_click_that_came_before_the_warning(monkeypatch, home):
    submitted = []
    monkeypatch.setattr(evaluate, "outbound_notices", lambda _: [Message("deployed.rows_leave", host="localhost")])
    monkeypatch.setattr(evaluate, "submit_evaluation", lambda name, _: submitted.append(name) or Run(home / name))
    form = Visit(evaluate.EvaluateView(), "models", "model=one&kind=endpoint", endpoint="http://localhost/v1")
    assert "will leave this machine" in form.ask("evaluate").text
    assert not submitted
    form.ask("evaluate", re.search(r'type="submit"[^>]* value="([^"]*)"', form.reply["html"])[1])
    assert submitted == ["one"]


def test_an_address_that_leads_nowhere_is_explained_and_values_stay_text(home):
    failed_run(home, "one")
    for query in ("", "run=one", "compare=one&compare=saves/one", "run=<i>rows</i>"):
        page = Visit(RunsTab(), "runs", query).ask().reply["html"]
        assert "<i>rows" not in page and ("&lt;i&gt;rows" in page or "compare" in query)


@given(st.text(max_size=60), st.text(max_size=60))
def test_marking_differences_loses_no_text_and_leaves_the_same_words_unmarked(expected, answer):
    sides = differences(expected, answer)
    assert ["".join(text for text, _ in pieces) for pieces in sides] == [expected, answer]
    assert len({"".join(text for text, differs in pieces if not differs) for pieces in sides}) == 1


def test_whole_words_are_marked_or_characters_where_there_are_no_spaces():
    assert differences("order 1234 late", "order 1284 late")[1] == [("order ", False), ("1284", True), (" late", False)]
    assert differences("我要退款", "我要退货")[1] == [("我要退", False), ("货", True)]


@given(st.floats(-1e30, 1e30), st.floats(0, 1e30))
def test_an_axis_encloses_any_range_in_a_few_ticks(low, span):
    marks = ticks(low, low + span)
    slack = (marks[-1] - marks[0]) * 1e-6
    assert 2 <= len(marks) <= 8
    assert marks[0] - slack <= low <= low + span <= marks[-1] + slack
