"""Write the model card: how to load the model, its scores, what verification measured, and how it was trained."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from tuneboard import files
from tuneboard.config.endpoints import Address, is_endpoint
from tuneboard.config.inference_options import ExportOptions
from tuneboard.config.sections.method import VisionSection, split_adapter_names
from tuneboard.config.values import changed_values, to_text, to_values
from tuneboard.data.media.processors import family_of
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.export.adapter_base import AdapterBase
from tuneboard.export.writing import base_name, is_on_hub
from tuneboard.messages import Message
from tuneboard.runs.chosen_rate import with_chosen_rate
from tuneboard.runs.provenance import changed_weights
from tuneboard.runs.results import remarks, score_table
from tuneboard.runs.trained import Trained
from tuneboard_locales import translate

#: The card lists these settings, and those that differ from their defaults.
_ALWAYS_SHOWN = ("stage", "finetuning_type", "dataset", "learning_rate", "cutoff_len", "seed")
#: These describe the machine, not the model.
_NEVER_SHOWN = (
    *("model_name_or_path", "output_dir", "dataset_dir", "dataset_options", "cache_dir", "media_dir"),
    *("devices", "master_addr", "master_port", "node_rank", "rdzv_id", "ray_init_kwargs"),
)
_ADAPTER_LISTS = ("adapter_name_or_path", "ref_model_adapters", "reward_model_adapters")
#: Only the last part of these paths is shown, because the card may be published.
_PATHS = (
    *("dataset", "eval_dataset", "tokenized_path", "template", "deepspeed", *_ADAPTER_LISTS),
    *("ref_model", "reward_model", "teacher_model", "judge_model", "reward_funcs"),
)
#: These hold a text, or the path of a file with that text.
_TEXTS_OR_PATHS = ("reward_schema", "judge_rubric")
_LIBRARIES = {"merged": "transformers", "adapter": "peft", "gguf": "gguf"}

# These two repeat for the card's readers what `data.media.decoding` does before the model's processor sees a picture.
_IMAGE_CODE = '''\
import math
from PIL import Image, ImageOps

def scale(image, min_pixels, max_pixels):
    area = image.width * image.height
    factor = math.sqrt(min(max(area, min_pixels), max_pixels) / area)
    return image.resize((max(1, int(image.width * factor)), max(1, int(image.height * factor))))

def load_image(file):
    """Return the image upright, on white, and scaled as in training."""
    image = ImageOps.exif_transpose(Image.open(file)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return scale(image, {vision.image_min_pixels}, {vision.image_max_pixels})
'''
_VIDEO_CODE = '''
def sample_frames(frames, seconds):
    """From all of a video's frames, choose and scale those of training. Give the processor do_sample_frames=False."""
    import numpy
    count = min(len(frames), {vision.video_maxlen}, max(1, int(seconds * {vision.video_fps})))
    indices = numpy.linspace(0, len(frames) - 1, count).astype(int)
    return [scale(frames[index], {vision.video_min_pixels}, {vision.video_max_pixels}) for index in indices]
'''


def model_card(
    trained: Trained, options: ExportOptions, notices: Sequence[Message], base: AdapterBase | None, folder: Path
) -> str:
    """Return the README.md of the export in `folder`. `base` is given for an adapter."""
    family = family_of(load_config(trained.tuned_spec))
    task = "text-generation" if not family else "audio-text-to-text" if family.hearing else "image-text-to-text"
    if trained.tuned_spec.reward_head:
        task = "text-classification"
    metadata = {"library_name": _LIBRARIES[options.export_format], "pipeline_tag": task}
    if is_on_hub(trained.base_spec.model_name_or_path):
        metadata["base_model"] = trained.base_spec.model_name_or_path

    paragraphs = [
        f"---\n{yaml.safe_dump({**metadata, 'tags': ['tuneboard']}, sort_keys=False)}---",
        f"# {_escape(trained.name)}",
        translate("card.origin", base=_escape(base_name(trained))),
        f"## {translate('card.use')}",
        _loading_code(task, options, base, folder).strip(),
    ]
    if family and family.hearing:
        paragraphs.append(translate("card.prepare_audio"))
    elif family:
        paragraphs += [translate("card.prepare_images"), _media_code(trained.settings, family.takes_video)]
    if (folder / "Modelfile").exists():
        paragraphs.append(translate("card.use_ollama").strip())
    paragraphs += [
        *_scores(trained),
        f"## {translate('card.verification')}",
        *(_escape(notice) for notice in notices),
        f"## {translate('card.settings')}",
        _table([translate("card.setting"), translate("card.value")], _setting_rows(trained)),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _loading_code(task: str, options: ExportOptions, base: AdapterBase | None, folder: Path) -> str:
    location = options.export_hub_model_id or "."
    if base and not (base.is_as_stored and task == "text-generation"):
        return f"```python\n{base.code(location)}\n```"
    kind = options.export_format if task == "text-generation" else task.replace("-", "_")
    gguf_file = next((path.name for path in folder.glob("*.gguf")), "")
    return translate(f"card.use_{kind}", location=location, file=gguf_file)


def _media_code(vision: VisionSection, takes_video: bool) -> str:
    """Return code that applies the run's pixel and frame limits, for which a processor's files have no key."""
    code = _IMAGE_CODE + _VIDEO_CODE if takes_video else _IMAGE_CODE
    return f"```python\n{code.format(vision=vision)}```"


def _scores(trained: Trained) -> list[str]:
    """Return the paragraphs about the run's scores, or none if those are not the scores of the exported weights."""
    scores = files.read_json(trained.run.eval_results) if trained.is_result else {}
    rows = score_table(scores)
    if not rows:
        return []
    if trained.described and changed_weights(trained.run.path, trained.settings, ["model_name_or_path"]):
        return []  # The run's adapter is on another base than it was scored on.
    scores["dataset"] = ", ".join(Path(name).name for name in str(scores.get("dataset", "")).split(", "))
    header = [translate(f"scores.{column}") for column in ("metric", "base", "tuned")]
    return [
        f"## {translate('scores.title', rows=scores['tuned']['rows'])}",
        _table(header, ((row.label, row.base, row.tuned) for row in rows)),
        translate("card.scored_before"),
        *map(_escape, remarks(scores)),
    ]


def _setting_rows(trained: Trained) -> Iterator[Sequence[str]]:
    settings = trained.settings
    changed = changed_values(settings)
    for key, value in with_chosen_rate(trained.run, to_values(settings)).items():
        if key in _ALWAYS_SHOWN or (key in changed and key not in _NEVER_SHOWN):
            if key in _PATHS or (key in _TEXTS_OR_PATHS and value.endswith((".json", ".txt", ".md"))):
                paths = split_adapter_names(value) if key in _ADAPTER_LISTS else getattr(settings, key)
                value = ", ".join(map(_last_part, [paths] if isinstance(paths, str) else paths))
            yield key, to_text(value)


def _last_part(name: str) -> str:
    """Return a path without its folders, or of an endpoint only its model."""
    return (Address.parse(name).model or "-") if is_endpoint(name) else Path(name).name


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *([_escape(cell) for cell in row] for row in rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(value: object) -> str:
    """Return the value on one line, with its Markdown and HTML signs escaped."""
    return re.sub(r"[\\`*\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))
