"""The commands that use a trained model: `eval`, `predict`, `chat` and `serve`."""

import sys
import threading
import time

from tuneboard.cli.parsing import Parser, parse_run_options, starts_with_run
from tuneboard.cli.terminal import follow_or_detach
from tuneboard.compat.config_files import config_file, parse_arguments
from tuneboard.config.inference_options import ChatOptions, Options, ServeOptions
from tuneboard.config.resolve import anchor_paths
from tuneboard.importing import heavy_imports
from tuneboard.jobs import prediction, requests
from tuneboard.jobs.evaluation import OPTIONS
from tuneboard.jobs.follow import print_notices
from tuneboard.launch.devices import lease_device, waiting_for
from tuneboard.messages import InputError
from tuneboard.runs import requirements
from tuneboard.runs.evaluation_plan import Plan
from tuneboard.runs.trained import Trained
from tuneboard.serving import server
from tuneboard_locales import translate

_QUEUE_POLL_SECONDS = 3.0


def eval(words: list[str]) -> int:
    parser = Parser("eval", takes_settings=True)
    parser.take_run_or_settings("option.eval_run")
    parser.add_switch("detach")
    parser.add_argument("--against", metavar="RUN", help=translate("option.against"))
    parser.add_argument("--forgetting_dataset", metavar="NAMES", help=translate("option.forgetting_dataset"))
    parser.add_argument("--temperature", metavar="T", help=translate("option.eval_temperature"))
    parser.add_argument("--top_p", metavar="P", help=translate("option.eval_top_p"))
    parser.add_argument("--top_k", metavar="K", help=translate("run_option.top_k.help"))
    parser.add_argument("--repetition_penalty", metavar="R", help=translate("run_option.repetition_penalty.help"))
    parser.add_argument("--training_rows", action="store_const", const=True, help=translate("option.training_rows"))
    parser.add_argument("--task", metavar="KIND", help=translate("option.task"))
    parser.add_argument("--require", metavar="SCORE>=N", action="append", help=translate("option.require"))
    parser.add_argument("--judge_model", metavar="MODEL", help=translate("option.judge_model"))
    parser.add_argument("--judge_rubric", metavar="TEXT", help=translate("option.judge_rubric"))
    parser.add_argument("--endpoint", metavar="URL", help=translate("option.endpoint"))
    parser.add_argument("--benchmarks", metavar="TASKS", help=translate("option.benchmarks"))
    parser.add_argument("--benchmark_limit", metavar="N", help=translate("option.benchmark_limit"))
    options, rest = parser.parse_known_args(words)
    name = rest.pop(0) if starts_with_run(rest) else None
    flagged = {key: getattr(options, key) for key in OPTIONS if getattr(options, key) is not None}
    values = anchor_paths({**parse_arguments(rest), **flagged})
    if options.detach and values.get("require"):  # Nobody would be there to get the exit status.
        raise InputError("setting.either", first="detach", second="require")
    run = requests.evaluate(name, values, config_file(rest))
    print_notices(requests.review_for_scoring(values).notices())
    status = follow_or_detach([run], options.detach)
    if not status:
        requirements.enforce(run, Plan.read(run).require)
    return status


def predict(words: list[str]) -> int:
    parser = Parser("predict")
    parser.take_run_or_settings("option.trained")
    parser.add_switch("detach")
    listing = "\n".join(
        f"  --{key:<18}{translate(f'predict.option_{key}')}" for key in ("dataset", *prediction.OPTIONS)
    )
    parser.epilog = translate("run_option.listing", options=listing)
    options, rest = parser.parse_known_args(words)
    name = rest.pop(0) if starts_with_run(rest) else None
    job = prediction.submit_prediction(name, prediction.anchor_output(anchor_paths(parse_arguments(rest))))
    return follow_or_detach([job.run], options.detach)


def chat(words: list[str]) -> int:
    trained, options = _parse("chat", ChatOptions, words)
    chosen = options.devices or trained.settings.devices
    with lease_device(chosen, "chat", trained.name) as device:
        with heavy_imports():
            from tuneboard.serving.chat_model import ChatModel
            from tuneboard.serving.terminal import converse

        threading.Thread(target=_mention_waiting_runs, args=(device,), daemon=True).start()
        return converse(ChatModel(trained, chosen), options)


def serve(words: list[str]) -> int:
    trained, options = _parse("serve", ServeOptions, words)

    def on_admitted(_url: str, device: str) -> None:
        threading.Thread(target=_mention_waiting_runs, args=(device,), daemon=True).start()

    def on_ready(url: str) -> None:
        print(translate("api.ready", name=trained.name, url=url), flush=True)

    server.serve(trained, options, on_admitted, on_ready)
    return 0


def _parse(command: str, kind: type[Options], words: list[str]) -> tuple[Trained, Options]:
    trained, options = parse_run_options(command, kind, words)
    trained.require_language_model(command)
    return trained, options


def _mention_waiting_runs(device: str) -> None:
    """Tell the user when a run waits for this device, because only they can end this command."""
    earlier = mentioned = None
    while True:
        time.sleep(_QUEUE_POLL_SECONDS)
        waiting = waiting_for(device)
        # A run that is seen only once may just be on its way to another GPU.
        if waiting and waiting == earlier and waiting != mentioned:
            print(translate("lease.in_the_way", name=waiting.name), file=sys.stderr)
            mentioned = waiting
        earlier = waiting
