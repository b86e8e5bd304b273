"""The command `predict`."""

from tuneboard.cli.parsing import Parser, starts_with_run
from tuneboard.cli.terminal import follow_or_detach
from tuneboard.compat.config_files import parse_arguments
from tuneboard.config.resolve import anchor_paths
from tuneboard.jobs.prediction import OPTIONS, anchor_output, submit_prediction
from tuneboard_locales import translate


def predict(words: list[str]) -> int:
    parser = Parser("predict")
    parser.take_run_or_settings("option.trained")
    parser.add_switch("detach")
    listing = "\n".join(f"  --{key:<18}{translate(f'predict.option_{key}')}" for key in ("dataset", *OPTIONS))
    parser.epilog = translate("run_option.listing", options=listing)
    options, rest = parser.parse_known_args(words)
    name = rest.pop(0) if starts_with_run(rest) else None
    job = submit_prediction(name, anchor_output(anchor_paths(parse_arguments(rest))))
    return follow_or_detach([job.run], options.detach)
