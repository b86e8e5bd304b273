import os
import shutil
import signal
import subprocess
import sys
import sysconfig

import httpx
import pytest

from launch import ROOT
from tests.support.dashboard import Dashboard
from tests.support.running import flags
from tuneboard.runs import store

SMALL_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "tuneboard"
version = "0"
[project.optional-dependencies]
small = ["six"]
"""


@pytest.fixture(autouse=True)
def without_pythonpath(monkeypatch):
    """A checkout on PYTHONPATH would hide what these tests install."""
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_launch_recovers_from_an_interrupted_install_and_then_only_hands_over(tmp_path):
    """The project is a stand-in whose lock holds only the build tools, since the real one takes minutes."""
    checkout = tmp_path / "my checkout"
    (checkout / "tuneboard").mkdir(parents=True)
    shutil.copy(ROOT / "launch.py", checkout)
    (checkout / "pyproject.toml").write_text(SMALL_PROJECT)
    (checkout / "tuneboard" / "__init__.py").touch()
    (checkout / "tuneboard" / "__main__.py").write_text("import sys; print(sys.argv[1:]); sys.exit(2)")
    pins = [
        pin for pin in (ROOT / "requirements.lock").read_text().split() if pin.startswith(("hatchling=", "editables="))
    ]
    (checkout / "requirements.lock").write_text("\n".join(pins))
    command = [sys.executable, checkout / "launch.py", "runs", "a b"]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as first:
        assert any(line.startswith("Collecting") or line.startswith("Processing") for line in first.stderr)
        os.killpg(first.pid, signal.SIGKILL)
    second, third = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert "did not finish" in second.stderr
    assert (second.returncode, second.stdout) == (third.returncode, third.stdout) == (2, "['runs', 'a b']\n")
    assert third.stderr == ""

    (checkout / "requirements-test.lock").write_text("--constraint requirements.lock\nsix==1.17.0\n")
    unknown = subprocess.run([*command[:2], "install", "large"], capture_output=True, text=True)
    assert unknown.returncode == 2 and "small, torch" in unknown.stderr
    subprocess.run([*command[:2], "install", "small"], check=True)
    version = subprocess.check_output([checkout / ".venv/bin/python", "-c", "import six; print(six.__version__)"])
    assert version.strip() == b"1.17.0"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_dashboard_work_when_installed_outside_the_checkout(source, tiny_model, tmp_path, monkeypatch):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # This borrows the dependencies but not the checkout: a borrowed folder's own .pth files are not read.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.chdir(tmp_path)
    python, program = venv / "bin" / "python", venv / "bin" / "tuneboard"
    subprocess.run([python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "-I", package], check=True)
    where = subprocess.check_output(
        [python, "-c", "import tuneboard_webui; print(tuneboard_webui.__file__)"], text=True
    )
    assert where.startswith(str(venv))

    small = {"model_name_or_path": tiny_model, "max_steps": 2, "max_samples": 8, "max_new_tokens": 2}
    subprocess.run([program, "demo", *flags(small)], check=True)
    assert [run.eval_results.exists() for run in store.all_runs()] == [True]
    dashboard = Dashboard(tmp_path / "dashboard.log", [program]).start()
    try:
        assert "window.tuneboard" in httpx.get(dashboard.url).text
        assert "support_tickets" in dashboard.drawn("datasets")
    finally:
        dashboard.kill()
