"""Installs each peer from PyPI into an environment of its own, with the same torch as Tuneboard's."""

import argparse
import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

HOME = Path(__file__).resolve().parents[2] / ".peers"
#: The last of each list is the one that tells whether the peer is installed.
PACKAGES = {
    "llamafactory": ["bitsandbytes", "llamafactory"],
    "trl": ["peft", "bitsandbytes", "pillow", "trl"],
    "liger": ["trl", "peft", "bitsandbytes", "pillow", "liger-kernel"],
    "unsloth": ["unsloth"],
    "axolotl": ["axolotl"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=PACKAGES)
    parser.add_argument("--peers", type=Path, default=HOME, help="the folder for their environments")
    options = parser.parse_args()
    failed = [peer for peer in options.names if not _install(peer, options.peers)]
    if failed:
        sys.exit(f"These did not install: {', '.join(failed)}")


def python_of(peer: str, folder: Path) -> Path | None:
    """Return the Python of the peer's environment, or else this one if it has the peer, or else None."""
    if (folder / peer / "ready").exists():
        return _python(peer, folder)
    return Path(sys.executable) if find_spec(PACKAGES[peer][-1].replace("-", "_")) else None


def _python(peer: str, folder: Path) -> Path:
    return folder.resolve() / peer / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _install(peer: str, folder: Path) -> bool:
    home, python = folder / peer, _python(peer, folder)
    if not (home / "ready").exists():
        print(f"Installing {peer} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        torch = f"torch=={version('torch').partition('+')[0]}"
        if subprocess.run([python, "-m", "pip", "install", "--quiet", torch, *PACKAGES[peer]]).returncode:
            return False
        _remove_what_does_not_load(peer, python)
        (home / "ready").touch()
    return True


def _remove_what_does_not_load(peer: str, python: Path) -> None:
    """PyPI's torchvision and torchaudio do not load beside a CPU build of torch, and text needs neither."""
    for name in ("torchvision", "torchaudio"):
        if subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode:
            subprocess.run([python, "-m", "pip", "uninstall", "--quiet", "--yes", name], capture_output=True)
            if (peer, name) == ("llamafactory", "torchaudio"):  # it imports it whatever the data
                ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
                Path(subprocess.check_output(ask, text=True).strip(), "torchaudio.py").touch()


if __name__ == "__main__":
    main()
