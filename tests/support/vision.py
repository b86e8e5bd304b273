"""Tiny random models that see, invented images and videos, and the plain way of putting the one into the other."""

import json
import random
import re

import av
import numpy as np
import torch
from peft import PeftModel
from PIL import Image
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoTokenizer,
    Gemma3ImageProcessorPil,
    Gemma3Processor,
    Gemma4ImageProcessorPil,
    Idefics3ImageProcessorPil,
    Idefics3Processor,
    Qwen2VLImageProcessorPil,
)
from transformers.models.qwen3_vl.video_processing_qwen3_vl import Qwen3VLVideoProcessor

from tests.support import tiny

QWENS = ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"]
GEMMAS = ["gemma3", "gemma4"]
FAMILIES = ["idefics3", "smolvlm", *QWENS, *GEMMAS]
#: The text config of a hybrid with one layer of linear attention and one of full attention.
GATED_DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
SYSTEM = {"role": "system", "content": "red cat sings here today, blue dog sleeps slowly"}
_QWEN_TOKENS = {"image": "<|image_pad|>", "video": "<|video_pad|>", "vision_start": "<|vs|>", "vision_end": "<|ve|>"}
_SMOL_TOKENS = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
_GEMMA_TOKENS = {"image_token": "<soft>", "boi_token": "<boi>", "eoi_token": "<eoi>"}
#: The length and frame rate of the videos that `write_video` makes.
_FRAMES, _RATE = 12, 4


def parts_template(image, video, takes_text=True):
    content = (
        "{% for p in m['content'] %}{% if p['type'] == 'text' %}{{ p['text'] }}"
        f"{{% elif p['type'] == 'image' %}}{image}{{% elif p['type'] == 'video' %}}{video}{{% endif %}}{{% endfor %}}"
    )
    if takes_text:
        content = "{% if m['content'] is string %}{{ m['content'] }}{% else %}" + content + "{% endif %}"
    return tiny.CHATML.replace("+ m['content'] +", "}}" + content + "{{")


def save_vision_model(folder, family, outer=None, tower=(), **text):
    """Write a model and its processor's files. `outer` changes the config, and `text` the text config in it."""
    savers = dict.fromkeys(QWENS, _save_qwen_processor) | dict.fromkeys(GEMMAS, _save_gemma_processor)
    config = savers.get(family, _save_smol_processor)(folder, family, tiny.make_tokenizer())
    config["text_config"] = {**tiny.SIZES, **config["text_config"], **text}
    config["vision_config"].update(patch_size=4, intermediate_size=32, initializer_range=0.2)
    config["vision_config"].update(tower)
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(AutoConfig.for_model(family, **config, **(outer or {})))
    if family == "gemma3":  # It starts as zeros, with which every image would look the same.
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.2)
    model.save_pretrained(folder)
    return folder


def _save_smol_processor(folder, family, tokenizer):
    tokenizer.add_tokens(_SMOL_TOKENS, special_tokens=True)
    images = Idefics3ImageProcessorPil(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    Idefics3Processor(images, tokenizer, 4, parts_template("<image>", "", takes_text=False)).save_pretrained(folder)
    vision = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 16}
    ids = {"image_token_id": tokenizer.convert_tokens_to_ids("<image>"), "pad_token_id": 0}
    return {"text_config": {"model_type": "llama"}, "vision_config": vision, "scale_factor": 2, **ids}


def _save_qwen_processor(folder, family, tokenizer):
    tokenizer.add_tokens(list(_QWEN_TOKENS.values()), special_tokens=True)
    tokenizer.chat_template = parts_template("<|vs|><|image_pad|><|ve|>", "<|vs|><|video_pad|><|ve|>")
    tokenizer.save_pretrained(folder)
    Qwen2VLImageProcessorPil(patch_size=4, min_pixels=64, max_pixels=2**14).save_pretrained(folder)
    text = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}}
    vision = {"depth": 2, "hidden_size": 16, "num_heads": 2, "out_hidden_size": 32}
    if family == "qwen2_vl":
        vision = {"depth": 2, "embed_dim": 16, "num_heads": 2, "hidden_size": 32}
    elif family == "qwen2_5_vl":
        vision.update(window_size=16, fullatt_block_indexes=[1], tokens_per_second=3)
    elif family.startswith("qwen3_5"):
        text["rope_parameters"].update(partial_rotary_factor=0.5, mrope_interleaved=True)
        text.update(GATED_DELTA_NET, head_dim=16)
        if family == "qwen3_5_moe":
            text.update(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16)
            text.update(shared_expert_intermediate_size=16)
        vision.update(num_position_embeddings=16)
    else:
        text.update(head_dim=8, num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16)
        vision.update(num_position_embeddings=16, deepstack_visual_indexes=[0])
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in _QWEN_TOKENS.items()}
    return {"text_config": text, "vision_config": vision, **ids}


def _save_gemma_processor(folder, family, tokenizer):
    tokenizer = tiny.make_tokenizer(extra_special_tokens=_GEMMA_TOKENS)
    ids = {f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in _GEMMA_TOKENS.items()}
    text = {"head_dim": 8, "sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
    vision = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    if family == "gemma3":
        images = Gemma3ImageProcessorPil(size={"height": 16, "width": 16})
        Gemma3Processor(images, tokenizer, parts_template("<boi>", ""), image_seq_length=4).save_pretrained(folder)
        vision.update(image_size=16, vision_use_head=False)
        indices = {name.replace("_id", "_index"): number for name, number in ids.items()}
        return {"text_config": text, "vision_config": vision, "mm_tokens_per_image": 4, **indices}

    # As the 31B model, which has no audio tower and no embeddings per layer.
    tokenizer.chat_template = parts_template("<soft>", "")
    tokenizer.save_pretrained(folder)
    images = Gemma4ImageProcessorPil(patch_size=4, pooling_kernel_size=2, max_soft_tokens=70)
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": images.to_dict()}))
    text.update(global_head_dim=16, num_global_key_value_heads=1, attention_k_eq_v=True, final_logit_softcapping=30.0)
    text.update(hidden_size_per_layer_input=0, use_bidirectional_attention="vision")
    vision.update(num_key_value_heads=2, head_dim=8, pooling_kernel_size=2, position_embedding_size=512)
    return {"text_config": text, "vision_config": {**vision, "standardize": True}, **ids}


def noise(seed, width=40, height=32):
    return Image.fromarray(np.random.RandomState(seed).randint(0, 256, (height, width, 3), np.uint8))


def write_image(path, seed, width=40, height=32):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise(seed, width, height).save(path)
    return path


def write_video(path, seed, frames=_FRAMES):
    """Write a lossless video of 24 by 16 pixels."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png" if path.suffix == ".mov" else "ffv1", _RATE, width=24, height=16)
        stream.pix_fmt = "rgb24" if path.suffix == ".mov" else "bgr0"
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(noise(100 * seed + number, 24, 16))))
        container.mux(stream.encode())
    return path


def write_dataset(folder, videos):
    """Write eight rows. The first three share a question and an image size, and only the first two an image."""
    rng = random.Random(0)
    for seed, size in enumerate([(40, 32), (40, 32), (32, 56), (48, 32)]):
        write_image(folder / f"{seed}.png", seed, *size)
    for seed in range(2 * videos):
        write_video(folder / f"{seed}.mov", seed, _FRAMES - 2 * seed)

    def row(*questions, **media):
        turns = [SYSTEM]
        for question in questions:
            answer = " ".join(rng.choices(tiny.WORDS, k=rng.randint(2, 7)))
            turns += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        return {"messages": turns, **media}

    rows = [row("<image>red bird", images=[f"{seed}.png"]) for seed in (0, 0, 1)]
    rows += [row("blue cat"), row("dog <image> runs", "<image><image>", images=["2.png", "3.png", "0.png"])]
    if videos:
        rows += [row("<video>cat<image>", images=["3.png"], videos=["0.mov"]), row("here <video>", videos=["1.mov"])]
    else:
        rows += [row("cat<image>", images=["3.png"]), row("here")]
    return tiny.write_rows(folder / "seen.jsonl", [*rows, row("green dog today")])


def load(folder, adapter=None):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    return (PeftModel.from_pretrained(model, adapter, torch_device="cpu") if adapter else model).eval()


def plain_inputs(model_folder, row, data_folder, ask=False, family=None):
    """Return one row's inputs, made with none of Tuneboard's code. `ask` ends them before the last answer."""
    tokenizer = AutoTokenizer.from_pretrained(model_folder)
    family = family or AutoConfig.from_pretrained(model_folder).model_type
    images = [Image.open(data_folder / name) for name in row.get("images", ())]
    text = "".join(f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in row["messages"])
    text = text[: text.rindex("assistant\n") + len("assistant\n")] if ask else text
    if family in QWENS:
        videos = [data_folder / name for name in row.get("videos", ())]
        inputs = _qwen_inputs(model_folder, family, tokenizer, text, images, videos)
    elif family == "gemma3":
        processor = Gemma3Processor(
            Gemma3ImageProcessorPil.from_pretrained(model_folder), tokenizer, image_seq_length=4
        )
        inputs = dict(processor(text=text.replace("<image>", "<boi>"), images=images or None, return_tensors="pt"))
    elif family == "gemma4":
        inputs = _gemma4_inputs(model_folder, tokenizer, text, images)
    elif family not in FAMILIES:
        inputs = {"input_ids": tokenizer(text, return_tensors="pt")["input_ids"]}
    else:
        processor = Idefics3Processor.from_pretrained(model_folder)
        inputs = dict(processor(text=text, images=images or None, return_tensors="pt"))
    return inputs if ask else with_labels(inputs, tokenizer)


def with_labels(inputs, tokenizer):
    ids, header = inputs["input_ids"][0].tolist(), tokenizer("<|im_start|>assistant\n")["input_ids"]
    labels, answering = [], False
    for index, token in enumerate(ids):
        answering = answering or ids[max(0, index - len(header)) : index] == header
        labels.append(token if answering else -100)
        answering = answering and token != tokenizer.eos_token_id
    return {**inputs, "labels": torch.tensor([labels])}


def _gemma4_inputs(model_folder, tokenizer, text, images):
    """Do as Gemma4Processor, which cannot be made without torchvision."""
    inputs = dict(Gemma4ImageProcessorPil.from_pretrained(model_folder)(images, return_tensors="pt")) if images else {}
    for count in inputs.pop("num_soft_tokens_per_image", ()):
        text = text.replace("<image>", "<boi>" + "<soft>" * int(count) + "<eoi>", 1)
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    return {**inputs, "input_ids": ids, "mm_token_type_ids": (ids == tokenizer.image_token_id).int()}


def _qwen_inputs(model_folder, family, tokenizer, text, images, videos):
    processor = Qwen2VLImageProcessorPil.from_pretrained(model_folder)
    inputs = dict(processor(images, return_tensors="pt")) if images else {}
    for grid in inputs.get("image_grid_thw", ()):
        text = text.replace("<image>", "<|vs|>" + "<|image_pad|>" * int(grid.prod() // 4) + "<|ve|>", 1)
    for path in videos:  # at most one
        with av.open(str(path)) as container:
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        indices = np.linspace(0, len(frames) - 1, len(frames) * 2 // _RATE).astype(int).tolist()
        pixels = (np.stack([frames[index] for index in indices]) / 255 - processor.image_mean) / processor.image_std
        pixels = torch.from_numpy(pixels).float().permute(0, 3, 1, 2)[None].contiguous()
        patches, *grid = Qwen3VLVideoProcessor.patchify(None, pixels, 4, 2, 2)
        inputs.update(pixel_values_videos=patches[0], video_grid_thw=torch.tensor([grid]))
        step = "<|video_pad|>" * (grid[1] * grid[2] // 4)
        if family.startswith("qwen3"):
            times = np.array(indices + indices[-1:] * (len(indices) % 2)).reshape(-1, 2).mean(1) / _RATE
            text = text.replace("<video>", "".join(f"<{time:.1f} seconds><|vs|>{step}<|ve|>" for time in times))
        else:
            text = text.replace("<video>", f"<|vs|>{step * grid[0]}<|ve|>")
        if family == "qwen2_5_vl":
            inputs["second_per_grid_ts"] = torch.tensor([2 * len(frames) / _RATE / len(indices)])
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    image, video = tokenizer.convert_tokens_to_ids(["<|image_pad|>", "<|video_pad|>"])
    return {**inputs, "input_ids": ids, "mm_token_type_ids": (ids == image).int() + 2 * (ids == video).int()}


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@torch.no_grad()
def greedy_text(model, model_folder, inputs, limit):
    """Generate without a cache, so that every token's position is computed from the whole text."""
    inputs, written = {key: value for key, value in inputs.items() if key != "attention_mask"}, []
    while len(written) < limit:
        token = int(model(**inputs, use_cache=False).logits[0, -1].argmax())
        if token == tiny.SIZES["eos_token_id"]:
            break
        written.append(token)
        for key, value in (("input_ids", token), ("mm_token_type_ids", 0), ("token_type_ids", 0)):
            if key in inputs:
                inputs[key] = torch.nn.functional.pad(inputs[key], (0, 1), value=value)
    text = AutoTokenizer.from_pretrained(model_folder).decode(written)
    assert not re.search("_pad|<image>|<soft>|AUDIO|<sound>", text), "a placeholder without pixels: choose another seed"
    return text
