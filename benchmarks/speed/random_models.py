"""Models with random weights, in the proportions of published ones, and a tokenizer for them. Nothing is downloaded."""

from typing import NamedTuple

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

#: Each is one token, with a space before it or without.
WORDS = [consonant + vowel for consonant in "bcdfghjklmnpqrstvwxz" for vowel in "aeiou"]
_CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' }}"
    "{% if m['content'] is string %}{{ m['content'] }}{% else %}{% for part in m['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>' }}{% endfor %}{% endif %}"
    "{{ '<|im_end|>\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
_PATCH, _PIXEL_SHUFFLE = 16, 2


class Size(NamedTuple):
    hidden: int
    intermediate: int
    layers: int
    heads: int
    key_heads: int
    vocab: int
    tied: bool
    #: The side of an image, in pixels.
    image: int


SIZES = {
    "tiny": Size(128, 448, 4, 4, 2, 512, True, 64),
    # Few layers, so that a CPU is soon done, and wide ones, so that the matrix products dominate.
    "small": Size(1024, 3584, 4, 8, 2, 8192, True, 256),
    "1b": Size(2048, 8192, 16, 32, 8, 128_256, True, 512),  # Llama 3.2 1B
    "8b": Size(4096, 14336, 32, 32, 8, 128_256, False, 512),  # Llama 3.1 8B
}


def make_tokenizer():
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator([" " + " ".join(WORDS), *WORDS, "system", "user", "assistant"], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe, chat_template=_CHATML, eos_token="<|im_end|>", pad_token="<|endoftext|>"
    )


def save(folder, family, size, dtype, device="cpu"):
    """Write a `llama`, `moe`, `gemma`, `hybrid` or `vision` model with its tokenizer."""
    tokenizer, auto_class = make_tokenizer(), transformers.AutoModelForCausalLM
    if family == "vision":
        config, auto_class = _save_processor(folder, size, tokenizer), transformers.AutoModelForImageTextToText
    else:
        config = transformers.AutoConfig.for_model(**_text_config(family, size))
        tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    with torch.device(device):
        auto_class.from_config(config, dtype=dtype).save_pretrained(folder)


def _text_config(family, size):
    head_dim = size.hidden // size.heads

    def one_global_in(period, other):
        return [other if (layer + 1) % period else "full_attention" for layer in range(size.layers)]

    particular = {
        "llama": {"model_type": "llama"},
        # A token uses as many weights as in the dense model, and a quarter of the experts.
        "moe": {
            "model_type": "qwen3_moe",
            "num_experts": 16,
            "num_experts_per_tok": 4,
            "moe_intermediate_size": size.intermediate // 4,
            "norm_topk_prob": True,
        },
        "gemma": {
            "model_type": "gemma3_text",
            "sliding_window": 512,
            "query_pre_attn_scalar": head_dim,
            "layer_types": one_global_in(min(6, size.layers), "sliding_attention"),
        },
        "hybrid": {
            "model_type": "qwen3_5_text",
            "layer_types": one_global_in(4, "linear_attention"),
            "linear_num_key_heads": size.heads,
            "linear_num_value_heads": size.heads,
            "linear_key_head_dim": head_dim,
            "linear_value_head_dim": head_dim,
        },
    }
    return {
        "vocab_size": size.vocab,
        "hidden_size": size.hidden,
        "intermediate_size": size.intermediate,
        "num_hidden_layers": size.layers,
        "num_attention_heads": size.heads,
        "num_key_value_heads": size.key_heads,
        "head_dim": head_dim,
        "tie_word_embeddings": size.tied,
        "max_position_embeddings": 8192,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        **particular[family],
    }


def _save_processor(folder, size, tokenizer):
    """Write the processor of an Idefics3, as SmolVLM is, which needs no torchvision. Return the model's config."""
    tokenizer.add_tokens(["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"], True)
    edge = {"longest_edge": size.image}
    images = transformers.Idefics3ImageProcessorPil(size=edge, max_image_size=edge, do_image_splitting=False)
    image_tokens = (size.image // _PATCH // _PIXEL_SHUFFLE) ** 2
    transformers.Idefics3Processor(images, tokenizer, image_tokens, _CHATML).save_pretrained(folder)
    width = size.hidden // 2
    tower = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": width // 64}
    tower.update(num_hidden_layers=size.layers, image_size=size.image, patch_size=_PATCH)
    return transformers.Idefics3Config(
        text_config=_text_config("llama", size),
        vision_config=tower,
        scale_factor=_PIXEL_SHUFFLE,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
