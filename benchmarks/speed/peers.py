"""An environment of its own for each peer, installed from PyPI, with the same torch as Tuneboard's."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

PACKAGES = {
    "llamafactory": ["llamafactory"],
    "trl": ["trl", "peft"],
    "liger": ["trl", "peft", "liger-kernel"],
    "unsloth": ["unsloth"],
}


def python_of(peer: str, folder: Path) -> Path | None:
    """None if it does not install here."""
    home = folder.resolve() / peer
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "ready").exists():
        print(f"Installing {peer} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        torch = [] if peer == "unsloth" else [f"torch=={version('torch').partition('+')[0]}"]  # it pins its own
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *torch, *PACKAGES[peer]]).returncode:
            return None
        _remove_what_does_not_load(python)
        (home / "ready").touch()
    return python


def _remove_what_does_not_load(python: Path) -> None:
    """PyPI's torchvision and torchaudio do not load beside a CPU build of torch, and text needs neither."""
    for name in ("torchvision", "torchaudio"):
        if subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode:
            subprocess.run([python, "-m", "pip", "uninstall", "--quiet", "--yes", name], capture_output=True)
            if name == "torchaudio":  # LLaMA-Factory imports it whatever the data
                ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
                Path(subprocess.check_output(ask, text=True).strip(), "torchaudio.py").touch()
