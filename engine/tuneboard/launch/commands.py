"""Builds the commands that start a run: from a terminal, on several machines, and under Slurm."""

import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import psutil

from tuneboard.compat.settings import to_settings
from tuneboard.config import scaling, workspace
from tuneboard.config.schema import Settings
from tuneboard.config.values import changed_values, to_text
from tuneboard.launch.processes import module_command

#: Names the file through which the processes of one machine find each other. torch's TCP store would do the same, but
#: it listens on every interface, whatever address it is given.
STORE_FILE_VARIABLE = "TUNEBOARD_STORE_FILE"
Shell = Literal["bash", "powershell"]
# PowerShell reads a bare 1e-3 or 007 as a number and a bare a,b as a list, so only words go unquoted.
_POWERSHELL_BARE = re.compile(r"(--)?[A-Za-z][A-Za-z0-9_/-]*")
_PER_NODE = ("nnodes", "node_rank", "master_addr", "master_port", "rdzv_id", "num_processes", "devices")


def preview(settings: Settings, shell: Shell, more: Sequence[str] = ()) -> str:
    """Return the command that trains with these settings. `more` holds further words for it."""
    quote, call, joiner = (shlex.quote, "", " \\\n") if shell == "bash" else (_quote_for_powershell, "& ", " `\n")
    program = _program()
    lines = [f"{program if program == 'tuneboard' else call + quote(program)} train"]
    changed = changed_values(settings)
    changed |= changed_values(settings, to_settings(changed))  # a default that another of the settings would replace
    for key, value in changed.items():
        text = to_text(value)
        words = [f"--{key}={text}"] if text.startswith("-") else [f"--{key}", text]
        lines.append("  " + " ".join(map(quote, words)))
    if more:
        lines.append("  " + " ".join(map(quote, more)))
    return joiner.join(lines)


def _program() -> str:
    """Return how to call tuneboard. Under launch.py it is not on PATH, so the command needs its full path."""
    own = shutil.which("tuneboard", path=sysconfig.get_path("scripts"))
    on_path = shutil.which("tuneboard")
    return own if own and not (on_path and Path(on_path).samefile(own)) else "tuneboard"


def _quote_for_powershell(word: str) -> str:
    if _POWERSHELL_BARE.fullmatch(word):
        return word
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"  # it takes typographic quotes for plain ones


def rank_arguments(on_cpu: bool, run_folder: Path | None) -> list[str]:
    """Return Python's arguments for one rank of a run."""
    arguments = ["cpu" if on_cpu else "auto", *([str(run_folder)] if run_folder else [])]
    return module_command("tuneboard.training.rank", *arguments)[1:]


def rank_defaults(settings: scaling.Scaling) -> dict[str, str]:
    """Return the environment variables that the ranks on this machine get, unless the user has set them."""
    threads = max(1, (psutil.cpu_count(logical=False) or 1) // scaling.local_processes(settings))
    defaults = {"OMP_NUM_THREADS": str(threads)}
    if settings.backend == "megatron":  # it relies on the launch order to overlap communication with matmuls
        defaults["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    return defaults


def rendezvous_options(settings: scaling.Scaling) -> list[str]:
    """Return the options by which torchrun finds the other machines."""
    if settings.rdzv_id:
        place = f"--rdzv-endpoint={settings.master_addr}:{settings.master_port}"
        return [f"--nnodes={settings.nnodes}", "--rdzv-backend=c10d", place, f"--rdzv-id={settings.rdzv_id}"]
    place_options = [f"--master-addr={settings.master_addr}", f"--master-port={settings.master_port}"]
    return [f"--nnodes={settings.nnodes}", f"--node-rank={settings.node_rank}", *place_options]


def node_commands(settings: Settings) -> str:
    """Return the command for each machine.

    The first machine owns the run. The others only need its address, and read the settings from the run's folder.
    """
    settings = settings.model_copy(update={"master_addr": settings.master_addr or "FIRST_NODE"})
    joining = Settings(**{key: getattr(settings, key) for key in _PER_NODE})
    joining = joining.model_copy(update={"num_processes": scaling.local_processes(settings)})
    nodes = [(joining if rank else settings).model_copy(update={"node_rank": rank}) for rank in range(settings.nnodes)]
    return "\n\n".join(f"# node {rank}\n{preview(own, 'bash')}" for rank, own in enumerate(nodes))


def sbatch_script(settings: Settings) -> str:
    """Return a Slurm script that starts the run under torchrun."""
    processes = scaling.local_processes(settings)
    defaults = {key: Settings.model_fields[key].default for key in _PER_NODE}
    on_cpu = settings.devices == ("cpu",)
    command = preview(settings.model_copy(update={**defaults, **({"devices": ("cpu",)} if on_cpu else {})}), "bash")
    flags = command.partition("\n")[2]  # The first line calls the program.
    return "\n".join(
        [
            "#!/bin/bash",
            "#SBATCH --job-name=tuneboard",
            f"#SBATCH --nodes={settings.nnodes}",
            "#SBATCH --ntasks-per-node=1",
            *([] if on_cpu else [f"#SBATCH --gpus-per-node={processes}"]),
            f"#SBATCH --cpus-per-task={4 * processes}",
            "#SBATCH --signal=TERM@120",
            f"export TUNEBOARD_HOME={shlex.quote(str(workspace.root()))}",
            'first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
            f"srun {shlex.quote(sys.executable)} -m torch.distributed.run \\",
            f"  --nnodes={settings.nnodes} --nproc-per-node={processes} \\",
            f'  --rdzv-backend=c10d --rdzv-endpoint="$first:{settings.master_port}" --rdzv-id="$SLURM_JOB_ID" \\',
            "  -m tuneboard train \\",
            flags,
            "",
        ]
    )
