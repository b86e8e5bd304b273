"""Sets up .venv if that is needed, then hands over to the command line.

python launch.py [ARGS]              the same as `tuneboard [ARGS]`
python launch.py test [PYTEST ARGS]  installs what the tests need, then lints, type-checks and tests
"""

# Only the standard library, and nothing that an old Python cannot parse: it has to be able to say so.
from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")
#: Present while pip runs. Found at the start, it means that pip was cut off and may have left half a package.
INSTALLING = VENV / "installing"
OLDEST_PYTHON = (3, 11)
TWO_AT_A_TIME = ("--numprocesses=2", "--dist=worksteal")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        raise SystemExit("Tuneboard needs Python {}.{} or later. Run this with a newer one.".format(*OLDEST_PYTHON))
    if arguments[:1] == ["test"]:
        set_up_for_tests()
        return run_checks(arguments[1:])
    set_up(["requirements.lock"])
    command = [str(PYTHON), "-P", "-m", "tuneboard", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that signals reach the command itself
    return wait_through_interrupts(subprocess.Popen(command))


def set_up(locks: list[str]) -> None:
    if not all(map(is_installed, locks)):
        with only_installer():
            install(locks)


def set_up_for_tests() -> None:
    with ThreadPoolExecutor(1) as beside_pip:
        has_browser = beside_pip.submit(get_system_browser)
        set_up(["requirements.lock", "requirements-test.lock"])
    if not has_browser.result():
        say("Installing Playwright's Chromium")
        run(PYTHON, "-m", "playwright", "install", "chromium", advice="Install Chromium yourself, and put it on PATH.")
    # With PYTHONDONTWRITEBYTECODE set, each of the tests' many processes would compile these again.
    compile_on_all_cores(ROOT / "engine", ROOT / "webui", ROOT / "locales")


def stamp(lock: str) -> tuple[Path, str]:
    """Where a finished install is noted, and the note. It names the folder too, since a venv cannot be moved."""
    content = (ROOT / lock).read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    return VENV / f"{lock}.installed", hashlib.sha256(content).hexdigest()


def is_installed(lock: str) -> bool:
    path, expected = stamp(lock)
    return PYTHON.exists() and not INSTALLING.exists() and path.exists() and path.read_text() == expected


def install(locks: list[str]) -> None:
    if INSTALLING.exists() or not succeeds(PYTHON, "-m", "pip", "--version"):
        say("The last set-up did not finish; starting it again" if VENV.exists() else "Making .venv")
        shutil.rmtree(VENV, ignore_errors=True)
        VENV.mkdir(exist_ok=True)
        INSTALLING.touch()
        run(sys.executable, "-m", "venv", VENV, advice="On Debian and Ubuntu, install the python3-venv package.")
    for lock in locks:
        if INSTALLING.exists() or not is_installed(lock):
            say(f"Installing {lock}. This happens once, and takes a few minutes")
            INSTALLING.touch()
            pip = (PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile")
            run(*pip, "--requirement", ROOT / lock)
            run(*pip, "--quiet", "--no-deps", "--no-build-isolation", "--editable", ROOT)
            INSTALLING.unlink()
            compile_on_all_cores(VENV)
            path, note = stamp(lock)
            path.write_text(note)


def compile_on_all_cores(*folders: Path) -> None:
    """pip would use one. Some packages ship files that do not compile, which is no failure."""
    succeeds(PYTHON, "-m", "compileall", "-qq", "-j0", *folders)


@contextmanager
def only_installer() -> Iterator[None]:
    """A second launch waits for the first one's install, which it would otherwise take for an interrupted one."""
    with (ROOT / ".venv.lock").open("w") as file:
        if sys.platform == "win32":
            import msvcrt

            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
            except OSError:
                raise SystemExit("Another launch.py is setting up .venv. Try again when it is done.") from None
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_checks(pytest_arguments: list[str]) -> int:
    checks = [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
        ["pytest", *TWO_AT_A_TIME, *pytest_arguments],
    ]
    failed = []
    for program, *arguments in checks:
        say(" ".join([program, *arguments]))
        if subprocess.run([str(BIN / program), *arguments], cwd=ROOT).returncode:
            failed.append(program)
    if failed:
        say(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


def get_system_browser() -> bool:
    """Whether there is one, after installing it where that is allowed."""
    if any(map(shutil.which, BROWSERS)):
        return True
    if not shutil.which("apt-get") or os.geteuid() != 0:
        return False
    say("Installing Chromium")
    succeeds("apt-get", "update")
    # Ubuntu's package is a stub that needs snap, so the result is tried.
    return succeeds("apt-get", "install", "--yes", "chromium") and succeeds("chromium", "--version")


def run(*command: str | Path, advice: str = "Fix the cause above, then run this again.") -> None:
    # Progress goes to standard error, because `--json` promises standard output to the command.
    if status := subprocess.run([str(word) for word in command], stdout=sys.stderr).returncode:
        if status > 0:  # it gave up by itself, as when the network is down, and left nothing half done
            INSTALLING.unlink(missing_ok=True)
        raise SystemExit(f"Set-up failed. {advice}")


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run([str(word) for word in command], capture_output=True).returncode == 0
    except OSError:
        return False


def wait_through_interrupts(process: subprocess.Popen[bytes]) -> int:
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:  # the command got it too, and decides what it means
            continue


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command to start again.")
