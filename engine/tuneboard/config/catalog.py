"""The models that the page suggests. Any other hub name or folder works as well."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Model:
    """One entry of catalog.yaml. Its id on each hub is in the field named after that hub."""

    family: str
    huggingface: str
    #: Parameters, as the makers round them. 30B-A3B has 30 billion, of which each token uses 3.
    size: str
    architecture: str
    images: bool = False
    llamaboard: str | None = None
    modelscope: str | None = None
    openmind: str | None = None


@cache
def models() -> tuple[Model, ...]:
    families = yaml.load(Path(__file__).with_name("catalog.yaml").read_bytes(), _Loader)  # noqa: S506 - a safe one
    return tuple(Model(family, name, **facts) for family, listed in families.items() for name, facts in listed.items())


def find(name: str | None) -> Model | None:
    """Return the model with this id on Hugging Face, or with this name in LlamaBoard."""
    return next((model for model in models() if name and name in (model.huggingface, model.llamaboard)), None)


def id_on(hub: str, name: str) -> str:
    """Return the model's id on that hub. A name that the catalog lacks is taken to be the hub's own."""
    model = find(name)
    return (getattr(model, hub) or model.huggingface) if model else name
