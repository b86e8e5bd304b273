import psutil

from tests.support import tiny
from tests.support.running import survivors, wait_until
from tuneboard.compat.settings import to_settings
from tuneboard.jobs.preflight import Preflights
from tuneboard.launch import devices
from tuneboard.preflight.worker import SAMPLE_ROWS


def workers():
    children = survivors(psutil.Process().children())
    return [child for child in children if "tuneboard.preflight.worker" in child.cmdline()]


def outcome(ask):
    wait_until(lambda: not ask().busy)
    return ask()


def test_a_large_file_is_sampled_first_other_pages_get_their_turn_and_findings_are_kept(job, home):
    tiny.write_rows(home / "data" / "many.jsonl", tiny.chats(50_000))
    checks, small, large = Preflights(idle_seconds=2), to_settings(job), to_settings({**job, "dataset": "many.jsonl"})
    sample = wait_until(lambda: checks.check("one", large).report)
    assert sample.rows_read == SAMPLE_ROWS and checks.check("one", large).is_sample

    def both_pages_ask():
        checks.check("one", large)
        return checks.check("two", small)

    wait_until(lambda: not both_pages_ask().busy)
    assert (checks.check("two", small).report.rows_read, checks.check("one", large).is_sample) == (22, True)
    assert outcome(lambda: checks.check("one", small, example=7)).example.row == 7
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(23))
    assert outcome(lambda: checks.check("one", small)).report.rows_read == 23

    (home / "data" / "huge.jsonl").write_bytes((home / "data" / "many.jsonl").read_bytes() * 4)
    huge = to_settings({**job, "dataset": "huge.jsonl"})
    assert outcome(lambda: checks.check("one", huge)).is_sample
    wait_until(lambda: checks.check("one", huge, whole=True).rows_read > SAMPLE_ROWS)
    outcome(lambda: checks.check("one", small, example=2))

    wait_until(lambda: not workers())
    assert checks.check("three", small.model_copy(update={"output_dir": "other"})).report and not workers()


def test_rows_are_read_as_written_and_a_child_that_dies_is_reported_and_replaced(job, home):
    (home / "data" / "odd.jsonl").write_text('{"a": "007", "b": [1]}\n\n{"a": broken\n{"a": 1.5}\n')
    checks, odd = Preflights(), to_settings({**job, "dataset": "odd.jsonl"})
    checks.check("one", odd)
    (child,) = wait_until(workers)
    child.kill()
    assert outcome(lambda: checks.check("one", odd)).error.key == "preflight.ended"
    page = outcome(lambda: checks.rows("one", odd, 0, 2)).page
    assert (page.names, page.roles, page.has_more) == (["a", "b"], {}, True)
    assert [(row["line"], row["cells"]) for row in page.rows] == [
        (1, {"a": "007", "b": "[1]"}),
        (3, {"": '{"a": broken'}),
    ]
    checks.close()
    wait_until(lambda: not workers())


def test_no_calibration_is_asked_for_while_a_job_has_the_device(job):
    checks = Preflights()
    with devices.lease_device([], "chat", "someone"):
        found = checks.quotes("one", to_settings(job))
    assert found.error.key == "quote.busy" and not found.busy and checks.child is None
