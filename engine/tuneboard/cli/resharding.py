"""reshard."""

import signal
import sys
from typing import get_args

from tqdm import tqdm

from tuneboard.cli.parsing import Parser
from tuneboard.messages import ExplainedError
from tuneboard.runs.resharding import Experts, Format, check_request
from tuneboard_locales import translate


def reshard(words: list[str]) -> int:
    parser = Parser("reshard")
    parser.add_argument("source", metavar="SRC", help=translate("reshard.source.help"))
    parser.add_argument("destination", metavar="DST", help=translate("reshard.destination_help"))
    parser.add_argument("--to", required=True, choices=get_args(Format), help=translate("reshard.to.help"))
    parser.add_argument("--shards", type=int, metavar="N", help=translate("reshard.shards.help"))
    parser.add_argument("--experts", choices=get_args(Experts), help=translate("reshard.experts.help"))
    options = vars(parser.parse_args(words))
    target = check_request(**options).target  # before the seconds that importing torch takes

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from tuneboard.resharding import job

        # Redirected to a file, the bar writes a line now and then in place of redrawing itself.
        interval = 0.2 if sys.stderr.isatty() else 10
        layout = "{percentage:3.0f}% {bar} {elapsed}<{remaining}"
        with tqdm(total=1.0, bar_format=layout, mininterval=interval, delay=interval, leave=False) as bar:

            def show(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            notices = job.reshard(**options, progress=show)
    except KeyboardInterrupt as error:
        raise ExplainedError("reshard.aborted") from error
    finally:
        signal.signal(signal.SIGTERM, before)
    for notice in notices:
        print(notice, file=sys.stderr)
    print(translate("reshard.done", path=target))
    return 0
