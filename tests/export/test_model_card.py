"""The code on a vision model's card gives its processor the pixels that the model was trained on."""

import re

import av
import numpy as np
import pytest
from PIL import Image
from transformers import Idefics3ImageProcessorPil, Qwen2VLImageProcessorPil

from tests.support import vision
from tests.support.trained_runs import export_here, finished
from tuneboard.checkpoint.chat_format import trained_renderer
from tuneboard.config.schema import Settings
from tuneboard.export.card import _setting_rows
from tuneboard.runs.attachments import user_turn
from tuneboard.runs.run import Run
from tuneboard.runs.trained import Trained

LIMITS = {
    "image_min_pixels": 16 * 16,
    "image_max_pixels": 24 * 24,
    "video_min_pixels": 8 * 8,
    "video_max_pixels": 16 * 12,
    "video_maxlen": 4,
}


@pytest.mark.parametrize(("family", "export_format"), [("idefics3", "merged"), ("qwen2_5_vl", "adapter")])
def test_the_cards_code_applies_the_runs_limits(home, family, export_format):
    takes_video = family in vision.QWENS
    data, out = home / "data", home / "out"
    vision.write_dataset(data, videos=takes_video)
    base = vision.save_vision_model(home / "base", family)
    trained = finished(model_name_or_path=str(base), dataset="seen.jsonl", max_steps=1, **LIMITS)
    export_here(trained, out, export_format=export_format)
    card = {}
    exec(re.findall(r"```python\n(.*?)```", (out / "README.md").read_text(), re.DOTALL)[1], card)  # noqa: S102

    def as_trained(kind, path):
        return trained_renderer(trained).prompt([user_turn("red", [(kind, path)])])[1].pictures[0]

    def exported_pixels(image):
        kind = Qwen2VLImageProcessorPil if takes_video else Idefics3ImageProcessorPil
        return kind.from_pretrained(out)([image], return_tensors="np")["pixel_values"].ravel()

    transparent = vision.noise(7)
    transparent.putalpha(vision.noise(8).convert("L"))
    transparent.save(data / "transparent.png")
    too_small = vision.write_image(data / "small.png", 9, width=10, height=8)
    for path in (data / "2.png", too_small, data / "transparent.png"):
        picture = as_trained("image", path)
        expected = picture.processor.pixels(picture).ravel()
        assert np.array_equal(exported_pixels(card["load_image"](path)), expected)
        assert not np.array_equal(exported_pixels(Image.open(path)), expected)

    assert ("sample_frames" in card) == takes_video
    for path in data.glob("*.mov"):
        with av.open(str(path)) as container:
            frames = [frame.to_image() for frame in container.decode(video=0)]
            seconds = container.duration / av.time_base
        picture = as_trained("video", path)
        assert card["sample_frames"](frames, seconds) == picture.processor.clip(picture).frames


def test_the_card_names_no_folder_and_no_host(tmp_path):
    schema = '{"$ref": "#/$defs/a"}'
    shown = {
        "teacher_model": ("http://private.example/v1#big", "big"),
        "judge_model": ("http://private.example:8000", "-"),
        "judge_rubric": ("/private/rubric.md", "rubric.md"),
        "reward_model": ("/private/scorer", "scorer"),
        "reward_model_adapters": ("/private/one,/private/two", "one, two"),
        "reward_funcs": (("math", "/private/rewards.py:brief"), "math, rewards.py:brief"),
        "reward_schema": (schema, schema),
        "tokenized_path": ("/private/tokens", "tokens"),
    }
    settings = Settings.model_construct(**{key: given for key, (given, _) in shown.items()})
    rows = dict(_setting_rows(Trained(Run(tmp_path), tmp_path, settings)))
    assert {key: rows[key] for key in shown} == {key: text for key, (_, text) in shown.items()}
