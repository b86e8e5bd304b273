import base64

import numpy as np
import pyarrow.parquet
import pytest
from transformers import AutoConfig, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from tests.data.media.test_media_data import ANSWER, problems, sequences
from tests.support import audio, vision
from tuneboard.compat.settings import to_settings
from tuneboard.data.media.decoding import UnreadableError
from tuneboard.data.media.processors import _OTHER_AUDIO_MODELS
from tuneboard.data.media.sound import read_sound
from tuneboard.evaluation.deployed import _content
from tuneboard.messages import InputError
from tuneboard.preflight.report import run_preflight
from tuneboard.runs.attachments import kind_of, user_turn

GOOD = {"instruction": "<audio>red", "output": "cat", "audios": ["0.wav"]}
QWEN = "qwen2_audio"


def heard(path, most_seconds=30):
    return read_sound(str(path), path.name, audio.RATE, most_seconds)


@pytest.mark.parametrize(
    ("name", "rate", "gains", "codec", "error"),
    [
        ("mono.wav", 16000, (1,), None, 1e-4),
        ("phone.wav", 8000, (1,), "pcm_mulaw", 0.02),
        ("left only.WAV", 44100, (1, 0), "pcm_s24le", 1e-3),
        ("bytes.wav", 22050, (1, 1), "pcm_u8", 0.01),
        ("surround.wav", 48000, (1, 1, 1, 0, 0, 0), "pcm_f32le", 1e-3),
        ("studio.flac", 96000, (1, 0.5), None, 1e-3),
        ("mac.aiff", 44100, (1, 1), None, 1e-3),
        ("song.mp3", 44100, (1, 1), None, 0.02),
        ("memo.m4a", 48000, (1, 1), "aac", 0.02),
        ("voice.opus", 48000, (1,), "libopus", 0.02),
    ],
)
def test_a_file_gives_the_mean_of_its_channels_at_the_models_rate(name, rate, gains, codec, error, tmp_path):
    path = audio.write_sound(tmp_path / name, 0, 2, rate, gains, codec)
    samples, expected = heard(path, most_seconds=2), np.mean(gains) * audio.tone(0, 2)
    assert kind_of(path) == "audio" and samples.dtype == np.float32 and len(samples) == len(expected)
    assert np.abs(samples - expected).mean() < error


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "m4a", "aiff", "opus", "webm", "au"])
def test_a_file_that_has_lost_a_part_is_refused(suffix, tmp_path):
    path = audio.write_sound(tmp_path / f"whole.{suffix}", 0, 4, 48000)
    whole, third = path.read_bytes(), path.stat().st_size // 3
    assert len(heard(path)) == 4 * audio.RATE
    for damaged in (whole[: 2 * third], whole[:third] + whole[2 * third :]):
        path.write_bytes(damaged)
        with pytest.raises(UnreadableError):
            heard(path)


def test_junk_after_an_mp3_loses_nothing(tmp_path):
    path = audio.write_sound(tmp_path / "song.mp3", 0, 20)
    whole, expected = path.read_bytes(), heard(path)
    for junk in (b"TAG" + bytes(125), bytes(2000)):
        path.write_bytes(whole + junk)
        assert np.array_equal(heard(path)[: len(expected)], expected)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    path = audio.write_sound(tmp_path / "piped.wav", 0)
    content, expected = bytearray(path.read_bytes()), heard(path)
    for at in (4, content.index(b"data") + 4):
        content[at : at + 4] = b"\xff" * 4
    path.write_bytes(content)
    assert np.array_equal(heard(path), expected)


@pytest.mark.parametrize("family", audio.FAMILIES)
def test_a_clip_of_any_length_gives_the_tokens_and_features_of_the_models_processor(family, prepare, home, model_of):
    most = audio.WINDOW * audio.RATE * (1 if family == QWEN else 3)
    counts = [*np.random.default_rng(0).integers(3000, most, 8), most - 1, most, min(most, 32001)]
    for number, count in enumerate(counts):
        audio.write_sound(home / "data" / f"own{number}.wav", number, count / audio.RATE)
    messages = [{"role": "user", "content": "red <audio>cat"}, ANSWER]
    rows = [{"messages": messages, "audios": [f"own{number}.wav"]} for number in range(len(counts))]
    processor = AutoProcessor.from_pretrained(model_of(family))
    parts = [{"type": "text", "text": "red "}, {"type": "audio"}, {"type": "text", "text": "cat"}]
    text = processor.apply_chat_template([{"role": "user", "content": parts}, ANSWER], tokenize=False)
    for row, tokens in zip(rows, sequences(prepare(rows, family)), strict=True):
        clip = audio.read_wav(home / "data" / row["audios"][0])
        expected = processor(text=[text], audio=[clip], sampling_rate=audio.RATE, return_tensors="pt")
        (picture,), mask = tokens.pictures, expected[tokens.pictures[0].processor.family.hearing.mask_name]
        assert tokens.ids.tolist() == expected["input_ids"][0].tolist() and picture.grid == mask.sum(1).tolist()
        np.testing.assert_allclose(picture.processor.pixels(picture), expected["input_features"], atol=1e-6)


def test_every_way_of_giving_a_clip_is_read_alike(prepare, home):
    expected = sequences(prepare([GOOD], QWEN))[0]
    content, samples = (home / "data" / "0.wav").read_bytes(), audio.read_wav(home / "data" / "0.wav").tolist()
    encoded = base64.b64encode(content).decode()
    parts = [
        {"type": "audio"},
        {"type": "audio", "audio_url": "0.wav"},
        {"type": "audio_url", "audio_url": {"url": f"data:audio/wav;base64,{encoded}"}},
        {"type": "input_audio", "input_audio": {"data": encoded, "format": "wav"}},
    ]
    rows = [
        {"messages": [{"role": "user", "content": [part, {"type": "text", "text": "red"}]}, ANSWER]} for part in parts
    ]
    rows[0]["audio"] = "0.wav"
    rows += [{**GOOD, "audios": {"array": array, "sampling_rate": audio.RATE}} for array in (samples, [samples] * 2)]
    rows.append({**GOOD, "instruction": "red"})
    found = sequences(prepare(rows, QWEN))

    table = pyarrow.Table.from_pylist([{"audio": {"bytes": content, "path": "gone.wav"}, "text": "cat"}])
    pyarrow.parquet.write_table(table, home / "data" / "speech.parquet")
    with pytest.raises(InputError, match=r"prompt: '\{audio\}Transcribe this.', response: text"):
        prepare(None, QWEN, dataset="speech.parquet")
    found += sequences(
        prepare(None, QWEN, dataset="speech.parquet", columns={"prompt": "{audio}red", "response": "text"})
    )
    own_name = [{"instruction": "<audio>red", "output": "cat", "recording": "0.wav"}]
    found += sequences(prepare(own_name, QWEN, columns={"audios": "recording"}, audio_sampling_rate=audio.RATE))

    assert len(found) == len(rows) + 2
    for tokens in found:
        assert tokens.ids.tolist() == expected.ids.tolist()
        assert np.array_equal(*(own.pictures[0].processor.pixels(own.pictures[0]) for own in (tokens, expected)))


def test_a_bad_clip_drops_its_row_with_its_name_and_is_never_cut(prepare, home):
    data = home / "data"
    prepare(None, QWEN)
    audio.write_sound(data / "long.mp3", 0, audio.WINDOW + 0.05)
    audio.write_sound(data / "longer.flac", 0, 9)
    audio.write_sound(data / "click.wav", 0, 0.04)
    (data / "header.wav").write_bytes(
        b"RIFF\xff\xff\xff\xff" + (data / "0.wav").read_bytes()[8:].partition(b"data")[0] + b"data\0\0\0\0"
    )
    (data / "empty.wav").touch()
    (data / "words.mp3").write_text("not a sound")
    (data / "list.m4a").write_text("ffconcat version 1.0\nfile 0.wav\n")
    vision.write_video(data / "mute.mov", 0)
    bad = {
        "long.mp3 lasts 2.05 seconds or more, and this model hears at most 2": "long.mp3",
        "longer.flac lasts 9.00 seconds": "longer.flac",
        "click.wav lasts 0.04 seconds, which is too short": "click.wav",
        "header.wav lasts 0.00 seconds": "header.wav",
        "empty.wav cannot be read as audio: the file is empty": "empty.wav",
        "words.mp3 cannot be read": "words.mp3",
        "list.m4a cannot be read as audio: not one of wav, mp3": "list.m4a",
        "mute.mov cannot be read as audio: no audio stream": "mute.mov",
        "gone.wav is not a file": "gone.wav",
        "web address": "https://sounds.invalid/0.wav",
        "1 <audio> marks for 2 files": ["0.wav", "1.wav"],
        "must have a sampling_rate": {"array": [0.1] * 4000},
        "between -1 and 1": {"array": [12000] * 4000, "sampling_rate": audio.RATE},
        "one such array for each channel": {"array": [[0.1, 0.1]] * 4000, "sampling_rate": audio.RATE},
    }
    found = problems(prepare([row for clip in bad.values() for row in (GOOD, {**GOOD, "audios": clip})], QWEN))
    assert [(row, action) for row, action, _ in found] == [(2 * n + 2, "dropped") for n in range(len(bad))]
    assert all(words in reason for words, (_, _, reason) in zip(bad, found, strict=True)), found

    audio.write_sound(data / "windows.wav", 0, 3 * audio.WINDOW + 0.5)  # its processor would keep three whole windows
    ((_, _, reason),) = problems(prepare([GOOD, {**GOOD, "audios": "windows.wav"}], "audioflamingo3"))
    assert "hears at most 6" in reason


def test_what_cannot_be_heard_is_refused_before_any_weights_load(prepare, home):
    with pytest.raises(InputError, match="hears only at 16000 Hz"):
        prepare([GOOD], QWEN, audio_sampling_rate=8000)
    assert not set(_OTHER_AUDIO_MODELS) & set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
    for family in ("voxtral", "granite_speech", "qwen2_5_omni"):
        AutoConfig.for_model(family).save_pretrained(home / family)
        with pytest.raises(InputError, match=f"of the type {family}.*qwen2_audio"):
            prepare([GOOD], QWEN, model_name_or_path=str(home / family))


def test_a_model_that_sees_takes_the_audio_mark_for_text(prepare):
    data = prepare([{**GOOD, "audios": []}], "idefics3")
    assert len(data.train) == 1 and not problems(data) and not data.stores[0].tally.warnings


def test_the_pre_flight_plays_the_clips(seeing_job):
    preflight = run_preflight(to_settings(seeing_job(QWEN)), lambda _: None)
    shown = preflight.preview.show(6)
    (own,) = shown.pictures
    assert preflight.report.rows_kept == 8 and preflight.report.memory_bytes
    assert (own["name"], own["seconds"], own["tokens"]) == ("3.wav", 2, 52)
    assert "catAudio 1: <|audio_bos|><|AUDIO|>×50<|audio_eos|>" in shown.spans[0][0]
    assert np.abs(read_sound(own["sound"], "", audio.RATE, 3) - audio.tone(3, 2)).mean() < 0.02


def test_an_endpoint_is_sent_wav(tmp_path):
    path = audio.write_sound(tmp_path / "a.flac", 0, 0.5, 44100, (1, 1))
    text, part = _content(user_turn("red <audio>", [("audio", path)]))
    assert text["text"] == "red " and part["input_audio"]["format"] == "wav"
    sent = tmp_path / "sent.wav"
    sent.write_bytes(base64.b64decode(part["input_audio"]["data"]))
    assert np.abs(audio.read_wav(sent) - audio.tone(0, 0.5)).mean() < 1e-3
