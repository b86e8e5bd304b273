"""The command `doctor`, which reports on this machine and can check each way of running against a plain loop."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.cli.parsing import Parser
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.runs.run import Run
from tuneboard_locales import translate


class _Output:
    """Prints lines, and keeps the report's file up to date, so that it survives a crash or a hang."""

    def __init__(self, report: Path | None) -> None:
        self._report = report
        self._lines: list[str] = []

    def say(self, *lines: str) -> None:
        from tuneboard.doctor.report import without_private_parts

        self._lines += lines
        if self._report:
            try:
                files.write_text(self._report, without_private_parts("\n".join(self._lines)) + "\n")
            except OSError as error:
                raise InputError("doctor.report_unwritable", path=self._report, reason=first_line(error)) from error
        print(*lines, sep="\n", flush=True)

    def section(self, heading: str, rows: Iterable[tuple[str, object]]) -> None:
        self.say(translate(heading), *(f"  {name:<14}{value}".rstrip() for name, value in rows), "")


def doctor(words: list[str]) -> int:
    parser = Parser("doctor")
    parser.add_switch("verify")
    parser.add_argument("--report", metavar="FILE", type=Path, help=translate("option.report"))
    options = parser.parse_args(words)

    from tuneboard.doctor import survey

    output = _Output(options.report)
    output.section("doctor.versions", survey.versions())
    output.section("doctor.devices", survey.device_lines())
    obstacles = survey.obstacles()
    usable = translate("doctor.usable")
    output.section(
        "doctor.backends", ((name, why or f"{usable} {survey.extra_version(name)}") for name, why in obstacles.items())
    )
    return _verify(obstacles, output) if options.verify else 0


def _verify(obstacles: Mapping[str, Message | None], output: _Output) -> int:
    """Train a tiny model in each usable way and time a larger one, and return 1 if any result is off."""
    import torch

    from tuneboard.doctor import verify
    from tuneboard.model.hardware import precisions

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    processes = torch.cuda.device_count() or 2
    best = precisions("auto", device)[0]
    failed = False
    with tempfile.TemporaryDirectory() as home:
        os.environ["TUNEBOARD_HOME"] = home
        tasks = verify.write_tasks(Path(home))
        devices = {"devices": "cpu" if device.type == "cpu" else None}

        def check_path(precision: str, number: int, path: dict[str, Any]) -> tuple[bool, str]:
            values = {**path, **devices, "compute_type": precision}
            values = tasks[values.pop("architecture", "llama")] | values
            found = verify.difference(values, Run(Path(home, f"{precision}-{number}")), device.type)
            agrees = found <= verify.tolerance(precision, path)
            return agrees, translate("doctor.agrees" if agrees else "doctor.differs", difference=f"{found:.1e}")

        # A GPU with bf16 also allows fp16. It is tried on one device only, to keep the check short.
        for precision in dict.fromkeys(["fp32", best, "fp16" if device.type == "cuda" else best]):
            output.say(translate("doctor.verifying", precision=precision))
            for number, path in enumerate(verify.paths(processes)):
                is_missing = obstacles[path["backend"]] or ("quantization_bit" in path and obstacles["bitsandbytes"])
                takes_fp16 = path["backend"] in (("single", "ddp", "fsdp2") if best == "fp16" else ("single",))
                if is_missing or (precision == "fp16" and not takes_fp16):
                    continue
                agrees, verdict = _attempt(partial(check_path, precision, number, path))
                failed = failed or not agrees
                output.say(f"  {' '.join(f'{key}={value}' for key, value in path.items())}: {verdict}")

        output.say("\n" + translate("doctor.timing", precision=best))
        timed = partial(_compare_speed, Path(home, "speed"), {**devices, "compute_type": best}, device.type)
        succeeded, verdict = _attempt(timed)
        output.say(f"  {verdict}")
    return int(failed or not succeeded)


def _attempt(check: Callable[[], tuple[bool, str]]) -> tuple[bool, str]:
    """Return whether a check passed, and what to say of it. One failure must not hide the remaining checks."""
    try:
        return check()
    except ExplainedError as error:
        return False, translate("doctor.failed", reason=str(error).strip().splitlines()[-1])
    except Exception as error:
        return False, translate("doctor.failed", reason=first_line(error))


def _compare_speed(folder: Path, values: dict[str, Any], device_type: str) -> tuple[bool, str]:
    from tuneboard.doctor import speed

    rounds = speed.compare(folder, values, device_type)
    ratios = sorted(plain.seconds / ours.seconds for ours, plain in rounds)
    ours_peak, plain_peak = (max(side.peak_bytes for side in sides) >> 20 for sides in zip(*rounds, strict=True))
    figures = {"median": statistics.median(ratios), "least": ratios[0], "most": ratios[-1]}
    shown = {name: f"{value:.2f}" for name, value in figures.items()}
    return True, translate("doctor.speed", **shown, rounds=len(rounds), ours=ours_peak, plain=plain_peak)
