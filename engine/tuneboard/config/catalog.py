"""The models that the page suggests. Any other hub name or folder works as well."""

from pathlib import Path

import yaml


def model_names() -> list[str]:
    families = yaml.safe_load(Path(__file__).with_name("catalog.yaml").read_bytes())
    return [name for names in families.values() for name in names]
