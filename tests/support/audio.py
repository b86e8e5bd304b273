"""Tiny random models that hear, invented sounds, and the plain way of putting the one into the other."""

import random
import wave

import av
import numpy as np
import torch
import transformers
from peft import PeftModel
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoProcessor, WhisperFeatureExtractor

from tests.support import tiny, vision

RATE = 16000
#: The tiny encoders have a window of this many seconds, and those that take several take three.
WINDOW = 2
_PROCESSORS = {"qwen2_audio": "Qwen2Audio", "audioflamingo3": "AudioFlamingo3", "glmasr": "GlmAsr"}
_TOKENS = {
    "qwen2_audio": ["<|audio_bos|>", "<|AUDIO|>", "<|audio_eos|>"],
    "audioflamingo3": ["<sound>"],
    "glmasr": ["<|begin_of_audio|>", "<|pad|>", "<|end_of_audio|>"],
}
FAMILIES = list(_TOKENS)


def save_audio_model(folder, family, window=WINDOW, width=16, **text):
    """Write a model and its processor's files. Qwen2-Audio gets the chat template that transformers has for it."""
    tokenizer, tokens = tiny.make_tokenizer(None), _TOKENS[family]
    tokenizer.add_tokens(tokens, special_tokens=True)
    options = {}
    if family != "qwen2_audio":
        template = vision.parts_template("".join(tokens), "").replace("'image'", "'audio'")
        options = {"chat_template": template, "max_audio_len": 3 * window + 1}
    extractor = WhisperFeatureExtractor(feature_size=16, chunk_length=window)
    getattr(transformers, f"{_PROCESSORS[family]}Processor")(extractor, tokenizer, **options).save_pretrained(folder)

    tower = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": 2, "num_attention_heads": 2}
    if family == "qwen2_audio":
        tower = dict(
            zip(
                ("d_model", "encoder_ffn_dim", "encoder_layers", "encoder_attention_heads"), tower.values(), strict=True
            )
        )
    tower["max_position_embeddings" if family == "glmasr" else "max_source_positions"] = 50 * window
    placeholder = tokenizer.convert_tokens_to_ids(tokens[len(tokens) // 2])
    config = AutoConfig.for_model(
        family,
        audio_config={**tower, "num_mel_bins": 16, "initializer_range": 0.2},
        text_config={**tiny.SIZES, **text},
        **{"audio_token_index" if family == "qwen2_audio" else "audio_token_id": placeholder},
    )
    torch.manual_seed(0)
    model = AutoModelForSeq2SeqLM.from_config(config)
    for weight in model.model.multi_modal_projector.parameters():  # large enough for a clip to change the answer
        torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder)
    return folder


def tone(seed, seconds, rate=RATE):
    """Return a chord that swells, and that is the same sound at any rate."""
    time = np.arange(round(seconds * rate)) / rate
    pitches = np.random.RandomState(seed).uniform(200, 3000, 3)
    return (np.sin(2 * np.pi * pitches[:, None] * time).sum(0) * np.sin(5 * time) / 6).astype(np.float32)


def write_sound(path, seed, seconds=0.5, rate=RATE, gains=(1,), codec=None):
    """Write `tone` in the format of the file's suffix, with one channel for each gain."""
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(gains)]
    channels = np.float32(gains)[:, None] * tone(seed, seconds, rate)
    frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
    frame.sample_rate, frame.pts = rate, 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec or container.default_audio_codec, rate, layout=layout)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def read_wav(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 2**15


def write_dataset(folder, long_clips=False):
    """Write eight rows. The first three share a question and a clip's length, and only the first two a clip."""
    rng = random.Random(0)
    for seed, seconds in enumerate([0.5, 0.5, 0.333, WINDOW + 0.417 if long_clips else WINDOW]):
        write_sound(folder / f"{seed}.wav", seed, seconds)

    def row(*questions, audios=()):
        turns = [vision.SYSTEM]
        for question in questions:
            answer = " ".join(rng.choices(tiny.WORDS, k=rng.randint(2, 7)))
            turns += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        return {"messages": turns, "audios": [f"{number}.wav" for number in audios]}

    rows = [row("<audio>red bird", audios=[seed]) for seed in (0, 0, 1)]
    rows += [row("blue cat"), row("dog <audio> runs", "<audio><audio>", audios=[2, 1, 0])]
    rows += [row("cat<audio>", audios=[3]), row("here"), row("green dog today")]
    return tiny.write_rows(folder / "seen.jsonl", rows)


def load(folder, adapter=None):
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    return (PeftModel.from_pretrained(model, adapter, torch_device="cpu") if adapter else model).eval()


def plain_inputs(model_folder, row, data_folder, ask=False):
    """Return one row's inputs from the model's own processor. `ask` ends them before the last answer."""
    processor = AutoProcessor.from_pretrained(model_folder)

    def parts(text):
        first, *others = ({"type": "text", "text": piece} for piece in text.split("<audio>"))
        return [first, *(part for other in others for part in ({"type": "audio"}, other))]

    chat = [{**turn, "content": parts(turn["content"])} for turn in row["messages"][: -1 if ask else None]]
    text = processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=ask)
    clips = [read_wav(data_folder / name) for name in row.get("audios", ())]
    if isinstance(processor, transformers.Qwen2AudioProcessor):
        inputs = dict(processor(text=[text], audio=clips or None, sampling_rate=RATE, return_tensors="pt"))
    else:  # These processors want one clip in each text.
        first, *rest = text.split(processor.audio_token)
        each = [processor(text=[processor.audio_token], audio=[clip]) for clip in clips]
        runs = [processor.audio_token * own["input_ids"].shape[1] for own in each]
        text = first + "".join(run + after for run, after in zip(runs, rest, strict=True))
        inputs = dict(processor.tokenizer(text, return_tensors="pt"))
        for key in ("input_features", "input_features_mask") if clips else ():
            inputs[key] = torch.cat([own[key] for own in each])
    return inputs if ask else vision.with_labels(inputs, processor.tokenizer)
