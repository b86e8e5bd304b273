"""The command `review`, which ranks a run's rows by how likely their answer is to be wrong."""

import json
from collections.abc import Iterator

from tuneboard.cli.parsing import Parser
from tuneboard.cli.terminal import print_as_text
from tuneboard.data.records import shortened
from tuneboard.jobs.review import review_as_json, wait_for_review
from tuneboard.runs import store
from tuneboard.runs.review import Review, read_rows
from tuneboard.runs.run import Run
from tuneboard_locales import translate

_LISTED_ROWS, _LINE_CHARACTERS = 20, 100


def review(words: list[str]) -> int:
    parser = Parser("review")
    parser.add_run()
    parser.add_switch("json")
    options = parser.parse_args(words)
    run = store.find_run(options.run)
    found = wait_for_review(run)
    if options.json:
        print(json.dumps(review_as_json(run, found), indent=2))
    else:
        print_as_text("\n".join(_lines(run, found)))
    return 0


def _lines(run: Run, found: Review) -> Iterator[str]:
    yield from map(str, (found.headline(), *found.messages()))
    yield ", ".join(f"{translate(f'review.tag_{tag}')}: {len(ranks):,}" for tag, ranks in found.tagged.items())
    for row in read_rows(run, found.tagged["suspect"][:_LISTED_ROWS]):
        yield f"\n{row.score:.2f}  {translate('review.place', file=row.file, row=row.row)}"
        for name, text in (("prompt", row.prompt), ("answer", row.answer), ("suggestion", row.suggestion)):
            if text:
                yield f"      {translate(f'review.{name}')}: {shortened(text, _LINE_CHARACTERS)}"
        yield "      " + " ".join(map(str, row.reasons))
    yield "\n" + translate("review.more")
