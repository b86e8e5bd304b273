import base64
import io
import json
import os
import sys

import av
import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers import AutoProcessor, AutoTokenizer
from transformers.models.qwen3_vl.video_processing_qwen3_vl import smart_resize

from tests.support import tiny, vision
from tuneboard.compat.settings import to_settings
from tuneboard.config.datasets import BUILT_IN_FOLDER
from tuneboard.data.media.decoding import Limits, UnreadableError, read_clip
from tuneboard.example.make_shapes import make_files
from tuneboard.messages import InputError

GOOD = {"instruction": "<image>red", "output": "cat", "images": ["0.png"]}
ANSWER = {"role": "assistant", "content": "cat"}
LIMITS = Limits(10**6, 1, 10**6, 1, 2.0, 128)


def sequences(data):
    return [data.train.group(index)[0] for index in range(len(data.train))]


def problems(data):
    return [(problem.row, problem.action, problem.reason.text()) for problem in data.stores[0].problems()]


def png(image):
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()


def test_every_way_of_writing_an_image_gives_the_same_example(prepare, home):
    def asking(*parts, **columns):
        return {"messages": [{"role": "user", "content": [*parts, {"type": "text", "text": "red"}]}, ANSWER], **columns}

    vision.write_image(home / "data" / "pics" / "café.png", seed=0)
    url = "data:image/png;base64," + base64.b64encode(png(vision.noise(0))).decode()
    rows = [
        GOOD,
        {"question": "<image>red", "answer": "cat", "image": str(home / "data" / "0.png")},
        {"conversations": [{"from": "human", "value": "<image>red"}, ANSWER], "images": r' ["pics\\cafe\u0301.png"] '},
        asking({"type": "image", "image": "0.png"}),
        asking({"type": "image_url", "image_url": {"url": url}}),
        asking({"type": "image"}, images=["0.png"]),
        {**GOOD, "instruction": "red"},
    ]
    data = prepare(rows)
    assert [(row, action) for row, action, _ in problems(data)] == [(7, "repaired")]
    embedded = {**GOOD, "images": [{"bytes": png(vision.noise(0)), "path": None}]}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([embedded]), home / "data" / "rows.parquet")
    (home / "data" / "rows.csv").write_text("question,answer,photo\n<image>red,cat,0.png\n")
    others = [prepare(dataset="rows.parquet"), prepare(dataset="rows.csv", columns={"images": "photo"})]
    found = [tokens.content() for own in (data, *others) for tokens in sequences(own)]
    assert len(found) == 9 and len(set(found)) == 1


def test_a_bad_image_or_video_names_its_row(prepare, home):
    prepare()
    (home / "data" / "cut.png").write_bytes(png(vision.noise(0))[:900])
    (home / "data" / "words.png").write_text("not an image")
    (home / "data" / "list.mp4").write_text("ffconcat version 1.0\nfile 0.mov\n")
    bad = {
        "gone.png is not a file": {"images": ["gone.png"]},
        "cut.png cannot be read": {"images": ["cut.png"]},
        "words.png cannot be read": {"images": ["words.png"]},
        "list.mp4 cannot be read": {"instruction": "<video>", "images": [], "videos": ["list.mp4"]},
        "web address": {"images": ["https://images.invalid/0.png"]},
        "1 <image> marks for 2 files": {"images": ["0.png", "1.png"]},
        "1 <image> marks for 0 files": {"images": []},
        "0 <image> marks for 1 files": {"instruction": "red", "output": "<image>"},
        "is not a path": {"images": [True]},
        "is not a file": {"images": ["a\0b" + "x" * 5000]},
        "audios": {"audios": ["0.wav"]},
    }
    data = prepare([row for change in bad.values() for row in (GOOD, {**GOOD, **change})])
    assert [(row, action) for row, action, _ in problems(data)] == [(2 * n + 2, "dropped") for n in range(len(bad))]
    assert all(words in reason for words, (_, _, reason) in zip(bad, problems(data), strict=True)), problems(data)
    with pytest.raises(InputError, match=r"(?i)row 1.*gone\.png"):
        prepare([{**GOOD, "images": ["gone.png"]}])


def test_what_a_model_cannot_take_is_dropped(prepare, tiny_model):
    video = {"instruction": "<video>red", "output": "cat", "videos": [["0.png", "1.png"]]}
    assert problems(prepare([GOOD, video], "idefics3")) == [(2, "dropped", "This model takes images but no video.")]
    ((row, _, reason),) = problems(prepare([{**GOOD, "images": []}, GOOD], model_name_or_path=str(tiny_model)))
    assert row == 2 and "need a model that sees them" in reason


@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl"])
def test_placeholders_typed_in_the_data_stay_text(family, prepare):
    typed = "<image> <|image_pad|> <|vs|> <video>"
    parts = [{"type": "text", "text": typed}, {"type": "image", "path": "0.png"}]
    rows = [{"instruction": typed, "output": typed}, {"messages": [{"role": "user", "content": parts}, ANSWER]}]
    data = prepare(rows, family)
    assert "1 rows have an <image>, <video> or <audio> mark but no file" in " ".join(map(str, data.notices))
    without, tokens = sequences(data)
    tokenizer, (picture,) = data.renderer.tokenizer, tokens.pictures
    special = tokenizer.convert_tokens_to_ids(list(data.renderer.processor.tokens.values()))
    for ids in (without.ids, tokens.ids[: picture.start]):
        assert typed in tokenizer.decode(ids) and not np.isin(ids, special).any()


@pytest.mark.parametrize("family", ["idefics3", "qwen3_vl"])
def test_placeholders_are_never_trained_or_cut(family, prepare):
    data = prepare(family=family, train_on_prompt=True)
    special = data.renderer.tokenizer.convert_tokens_to_ids(list(data.renderer.processor.tokens.values()))
    examples = [data.renderer.conversation(data.train.record(index).messages)[0] for index in range(len(data.train))]

    @given(st.sampled_from(examples), st.integers(2, 250))
    def check(example, cutoff):
        (whole,), cut = example.group, example.truncated(cutoff)
        for tokens in (whole.head(cutoff), *(cut.group if cut else ())):
            inside = np.zeros(len(whole), np.bool_)
            for picture in tokens.pictures:
                inside[picture.start : picture.end] = True
            assert len(tokens) <= cutoff and not inside[len(tokens) :].any()
            assert not (tokens.trained & inside[: len(tokens)]).any()
            assert not np.isin(tokens.ids[~inside[: len(tokens)]], special).any()

    check()
    two_turns = examples[4].group[0]
    shortened = prepare(family=family, train_on_prompt=True, cutoff_len=two_turns.pictures[1].start + 3)
    assert (5, "truncated") in [problem[:2] for problem in problems(shortened)]
    assert all(len(tokens.pictures) <= 1 for tokens in sequences(shortened)[:5])


def test_the_cache_and_the_fingerprint_follow_the_images(prepare, home):
    rows, image = [GOOD, GOOD, {**GOOD, "images": ["late.png"]}], home / "data" / "0.png"
    first = prepare(rows)
    assert (first.stores[0].folder, len(first.train)) == (prepare(rows).stores[0].folder, 2)
    built = (first.stores[0].folder / "tally.json").stat().st_mtime_ns
    assert (prepare(rows).stores[0].folder / "tally.json").stat().st_mtime_ns == built

    times = (image.stat().st_atime_ns, image.stat().st_mtime_ns)
    os.utime(vision.write_image(image, seed=7), ns=times)
    assert prepare(rows).train.fingerprint() != first.train.fingerprint()
    (picture,) = sequences(first)[1].pictures
    with pytest.raises(InputError, match=r"Row 2 of own\.jsonl: 0\.png was changed"):
        picture.processor.pixels(picture)

    vision.write_image(home / "moved" / "0.png", seed=0)
    assert prepare(rows, media_dir="moved").train.fingerprint() == first.train.fingerprint()
    vision.write_image(home / "moved" / "late.png", seed=0)
    assert len(prepare(rows, media_dir="moved").train) == 3


def test_pixel_limits(prepare, home):
    assert {
        to_settings({"image_max_pixels": form}).image_max_pixels for form in ("64*48", "64 x 48", "3072", 3072)
    } == {3072}
    for bad in ("64*", "2**20", "0*9", "-1", "8*8"):
        with pytest.raises(InputError, match="image_max_pixels"):
            to_settings({"image_max_pixels": bad})
    vision.write_image(home / "data" / "large.png", 0, 128, 64)

    def grid(**limits):
        return sequences(prepare([{**GOOD, "images": ["large.png"]}], **limits))[0].pictures[0].grid

    assert (grid(), grid(image_max_pixels="64*32")) == ([1, 16, 32], [1, 8, 16])
    assert grid(image_min_pixels="160*80") == [1, 20, 40]


def test_video_limits(prepare):
    def picture(video="0.mov", family="qwen2_5_vl", **limits):
        row = {"instruction": "<video>", "output": "cat", "videos": [video]}
        return sequences(prepare([row], family, **limits))[0].pictures[0]

    assert (picture().grid, picture().seconds_per_step) == ([3, 4, 6], 1.0)
    assert (picture(video_fps=4).grid, picture(video_maxlen=4).seconds_per_step) == ([6, 4, 6], 1.5)
    assert picture(video_min_pixels=1, video_max_pixels="12*8").grid == [3, 2, 4]
    assert picture(["0.png", "1.png", "0.png"]).grid == [2, 8, 10]
    # Qwen3-VL's own limit is on all frames together.
    height, width = smart_resize(20, 32, 40, 2, 8, 64, 2**14)
    assert picture(["0.png"] * 20, "qwen3_vl").grid == [10, height // 4, width // 4] != [10, 8, 10]


def test_frames_come_from_the_whole_video_in_any_container(tmp_path):
    for name in ("counted.mov", "uncounted.mkv"):
        clip = read_clip("video", str(vision.write_video(tmp_path / name, 0)), LIMITS)
        assert clip.times == [0, 0.5, 1, 1.5, 2, 2.75]
        assert [frame.tobytes() for frame in clip.frames] == [
            vision.noise(n, 24, 16).tobytes() for n in (0, 2, 4, 6, 8, 11)
        ]


def test_a_compressed_video_is_read_and_a_cut_off_one_is_not(tmp_path):
    path = tmp_path / "clip.mp4"
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("mpeg4", 10, {"bf": "2", "qmin": "1", "qmax": "1"}, width=32, height=32)
        for shade in range(0, 240, 8):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), (shade,) * 3))))
        container.mux(stream.encode())
    shades = [frame.getpixel((9, 9))[0] for frame in read_clip("video", str(path), LIMITS).frames]
    assert shades == pytest.approx([0, 40, 88, 136, 184, 232], abs=3)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(UnreadableError):
        read_clip("video", str(path), LIMITS)


def test_a_missing_video_library_is_named(prepare, monkeypatch):
    prepare([GOOD])
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"needs PyAV: .* install "):
        prepare()


def test_images_are_seen_as_a_viewer_shows_them(tmp_path):
    def seen(image, name, **options):
        image.save(tmp_path / name, **options)
        return read_clip("image", str(tmp_path / name), LIMITS).frames[0]

    turned = Image.Exif()
    turned[0x0112] = 6
    assert seen(vision.noise(0), "photo.jpg", exif=turned).size == (32, 40)
    assert seen(Image.new("RGBA", (4, 4)), "clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert seen(Image.fromarray(np.full((4, 4), 2**15, np.uint16)), "deep.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("options", [{}, {"do_image_splitting": False, "image_max_pixels": 99, "image_min_pixels": 1}])
def test_the_saved_processor_gives_what_training_saw(options, prepare, home):
    vision.write_image(home / "data" / "small.png", 0, 11, 9)
    data = prepare([{**GOOD, "images": ["small.png"]}], "idefics3", **{"image_min_pixels": 1, **options})
    data.renderer.save(home / "saved")
    parts = [{"type": "image", "image": vision.noise(0, 11, 9)}, {"type": "text", "text": "red"}]
    theirs = AutoProcessor.from_pretrained(home / "saved").apply_chat_template(
        [{"role": "user", "content": parts}], add_generation_prompt=True, tokenize=True, return_dict=True
    )
    (tokens,) = sequences(data)
    (picture,) = tokens.pictures
    assert theirs["input_ids"][0] == tokens.ids[: tokens.trained.argmax()].tolist()
    np.testing.assert_array_equal(theirs["pixel_values"][0], picture.processor.pixels(picture))
    assert len(theirs["pixel_values"][0]) == (1 if options else 5)
    # The model's own template knows only lists of parts; the saved one takes text too.
    assert "cat" in AutoTokenizer.from_pretrained(home / "saved").apply_chat_template([ANSWER], tokenize=False)


def test_a_template_that_knows_no_images_gets_their_marks(prepare, home):
    (home / "text.jinja").write_text(tiny.CHATML)
    assert prepare(template="text.jinja").train.fingerprint() == prepare().train.fingerprint()


def test_the_shipped_drawings_are_what_the_script_draws():
    def decoded(text):  # another zlib may compress the same pixels differently
        rows = map(json.loads, text.splitlines())
        return [(row["output"], read_clip("image", row["images"][0], LIMITS).frames[0].tobytes()) for row in rows]

    training, held_out = made = [decoded(text) for text in make_files().values()]
    assert made == [decoded((BUILT_IN_FOLDER / name).read_text()) for name in make_files()]
    assert not set(training) & set(held_out)
