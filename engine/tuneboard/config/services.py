"""Works out which hub and which trackers the settings mean, and checks that their packages are installed."""

import os
from importlib.util import find_spec

from tuneboard.config import user, workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.sections.training import TRACKERS, ServicesSection
from tuneboard.extras import install_command
from tuneboard.messages import InputError

DEFAULT_HUB = "huggingface"
#: LlamaBoard's switches, in the order in which it looks at them.
_HUB_SWITCHES = {"modelscope": "USE_MODELSCOPE_HUB", "openmind": "USE_OPENMIND_HUB"}
#: An extra has the name of its service, and so has its module unless it is listed here.
_MODULES = {"huggingface": "huggingface_hub", "modelscope": "modelscope_hub", "openmind": "openmind_hub"}


def chosen_hub(settings: Settings | ModelSpec) -> str:
    if settings.hub_name != "auto":
        return settings.hub_name
    for hub, switch in _HUB_SWITCHES.items():
        if os.environ.get(switch, "").lower() in ("1", "true", "y"):
            return hub
    remembered = user.load().hub_name
    return remembered if remembered and remembered in _HUB_SWITCHES else DEFAULT_HUB


def cache_folder(settings: Settings | ModelSpec) -> str | None:
    """Return the folder for downloads, or None for the hub's usual one."""
    folder = settings.cache_dir or user.load().cache_dir
    return str(workspace.locate(folder)) if folder else None


def chosen_trackers(settings: ServicesSection) -> list[str]:
    everything = "all" in settings.report_to
    return [name for name in TRACKERS if name in settings.report_to or (everything and _is_installed(name))]


def check_services(settings: Settings) -> None:
    if not workspace.locate(settings.model_name_or_path or "").is_dir():
        require_extra("hub_name", chosen_hub(settings))
    trackers = chosen_trackers(settings)
    if settings.report_to and not trackers:
        raise InputError("tracker.none_installed", command=install_command("tensorboard"))
    for name in trackers:
        require_extra("report_to", name)


def require_extra(key: str, name: str) -> None:
    if not _is_installed(name):
        raise InputError("services.needs_extra", key=key, name=name, command=install_command(name))


def _is_installed(name: str) -> bool:
    # A mere folder called wandb, which that tracker leaves behind, is found too, but has no origin.
    spec = find_spec(_MODULES.get(name, name))
    return bool(spec and spec.origin)
