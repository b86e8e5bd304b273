"""The model and the rows that every side trains on. A row has a prompt and a response, and may have more."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import random_models
import torch
import transformers
from PIL import Image

#: These train the model that `--model` names.
PUBLISHED = ("instruction", "system", "dpo", "long")
#: These train random weights of this family.
RANDOM = {
    "lora": "llama",
    "qlora": "llama",
    "full": "llama",
    **{name: name for name in ("moe", "gemma", "hybrid", "vision")},
}
NAMES = (*PUBLISHED, *RANDOM)
_WORDS = (  # noqa: SIM905
    "the a of to and in is it that for with as on was are this by from at or an be not have they one all we can "
    "water time people day house school city music garden river letter market window story number question"
).split()
_SYSTEM_TOKENS, _LONG_TOKENS = 400, 4096


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    #: The model's folder.
    model: str
    #: LLaMA-Factory's name for the model's template.
    template: str
    rows: list[dict]
    step_rows: int
    cutoff: int
    #: For each row, its one sequence or its pair, each with `messages`, `input_ids` and `labels`.
    examples: list[list[dict]]
    #: For each step, the tokens, and the products that they need if nothing is shared, padded or recomputed.
    tokens: list[int]
    flops: list[int]
    #: High enough for a single update to show in the loss. It has no bearing on the speed.
    learning_rate: float


def build(name, options, folder):
    """Return the workload. Its model is written into `folder`, unless an earlier workload has done so."""
    model = _save_model(name, options, folder)
    load = transformers.AutoProcessor if name == "vision" else transformers.AutoTokenizer
    processor = load.from_pretrained(model)
    if name in RANDOM:
        rows, step_rows = _random_rows(name, options, folder), options.step_rows
        title, template = f"{name}, {options.size}", "chatml"
    else:
        rows, step_rows = _rows(name, options, processor)
        title, template = name, options.template
    answers = ("response", "rejected") if name == "dpo" else ("response",)
    examples = [[_encode(row, answer, processor) for answer in answers] for row in rows]
    steps = [
        [sequence for example in examples[start : start + step_rows] for sequence in example]
        for start in range(0, len(rows), step_rows)
    ]
    tokens = [sum(len(sequence["input_ids"]) for sequence in step) for step in steps]
    cutoff = _LONG_TOKENS if name == "long" else 2048
    flops = _count_flops(name, model, steps)
    is_shallow = name in RANDOM and options.size in ("tiny", "small")
    rate = 5e-5 if name in ("full", "dpo") else 2e-3 if is_shallow else 5e-4
    return Workload(name, title, str(model), template, rows, step_rows, cutoff, examples, tokens, flops, rate)


def _save_model(name, options, folder):
    """It is stored in the precision to compare in, because LLaMA-Factory keeps frozen weights as they are stored."""
    dtype = torch.bfloat16 if options.precision == "bf16" else torch.float32
    model = folder / (f"{RANDOM[name]}-{options.size}" if name in RANDOM else "published")
    if model.exists():
        return model
    if name in RANDOM:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        random_models.save(model, RANDOM[name], random_models.SIZES[options.size], dtype, device)
    else:
        transformers.AutoTokenizer.from_pretrained(options.model).save_pretrained(model)
        transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype).save_pretrained(model)
    return model


def _random_rows(name, options, folder):
    chance = random.Random(options.skip)
    # Some words are common, as in real text, so that there is something to learn.
    frequencies = [1 / rank for rank in range(1, len(random_models.WORDS) + 1)]

    def words(low, high):
        return " ".join(chance.choices(random_models.WORDS, frequencies, k=chance.randint(low, high)))

    rows = [{"prompt": words(8, 40), "response": words(*options.response_tokens)} for _ in range(options.rows)]
    if name == "vision":
        side = random_models.SIZES[options.size].image
        for number, row in enumerate(rows):
            path = folder / f"{options.size}-{number}.png"
            Image.frombytes("RGB", (side, side), chance.randbytes(3 * side * side)).save(path)
            row.update(prompt="<image>" + row["prompt"], images=[str(path)])
    return rows


def _rows(name, options, tokenizer):
    """Return the rows for the published model, and how many of them make a step."""
    chance = random.Random(options.skip)

    def words(low, high):
        return " ".join(chance.choices(_WORDS, k=chance.randint(low, high)))

    def cut(text, tokens):
        return tokenizer.decode(tokenizer(text)["input_ids"][:tokens])

    def chosen(rows, count):
        return rows[options.skip : options.skip + count]

    if name == "system":
        system = cut(words(600, 600), _SYSTEM_TOKENS)
        rows = [{"system": system, "prompt": words(8, 20), "response": words(4, 12)} for _ in range(options.rows)]
        return rows, options.step_rows
    if name == "long":
        count = max(1, options.rows // 32)
        return [
            {"prompt": words(20, 20), "response": cut(words(5000, 5000), _LONG_TOKENS - 64)} for _ in range(count)
        ], 1
    if name == "dpo":  # two sequences a row, and a pass of the reference, so a quarter of the rows
        made = [{"prompt": words(20, 300), "response": words(40, 300), "rejected": words(40, 300)} for _ in range(999)]
        rows = _pairs(options.pairs, tokenizer) if options.pairs else made
        return chosen(rows, options.rows // 4), max(1, options.step_rows // 4)
    made = [{"prompt": words(8, 40), "response": words(10, 350)} for _ in range(999)]
    return chosen(_alpaca(options.data) if options.data else made, options.rows), options.step_rows


def _alpaca(path: Path):
    return [
        {"prompt": "\n".join(filter(None, [row["instruction"], row.get("input")])), "response": row["output"]}
        for row in json.loads(path.read_bytes())
    ]


def _pairs(path: Path, tokenizer):
    """Those of one turn that no side would truncate, since each does that in its own way."""
    rows = [
        {
            "prompt": row["conversations"][0]["value"],
            "response": row["chosen"]["value"],
            "rejected": row["rejected"]["value"],
        }
        for row in json.loads(path.read_bytes())
        if len(row["conversations"]) == 1
    ]
    return [row for row in rows if len(tokenizer(" ".join(row.values()))["input_ids"]) < 1900]


def _encode(row, answer, processor):
    """Tokenize with transformers alone. The answer is trained through its end token, where the sequence stops."""
    system = [{"role": "system", "content": row["system"]}] if "system" in row else []
    turns = [*system, {"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row[answer]}]
    tokenizer = getattr(processor, "tokenizer", processor)
    images = {"images": [Image.open(path) for path in row["images"]]} if "images" in row else {}

    def ids_of(turns, **options):
        text = processor.apply_chat_template(turns, tokenize=False, **options)
        return processor(text=[text], add_special_tokens=False, **images)["input_ids"][0]

    prompt, ids = ids_of(turns[:-1], add_generation_prompt=True), ids_of(turns)
    ids = ids[: len(ids) - ids[::-1].index(tokenizer.eos_token_id)]
    return {"messages": turns, "input_ids": ids, "labels": [-100] * len(prompt) + ids[len(prompt) :]}


def _count_flops(name, folder, steps):
    """Count the products with weights and those of causal attention. LoRA's and the delta rule's are left out."""
    config = transformers.AutoConfig.from_pretrained(folder)
    auto_class = transformers.AutoModelForImageTextToText if name == "vision" else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        model = auto_class.from_config(config)
    text = config.get_text_config()
    block_weights = dict(model.get_decoder().layers.named_parameters())
    in_blocks = sum(weight.numel() for weight in block_weights.values() if weight.ndim == 2)
    in_blocks += sum(w[0].numel() * text.num_experts_per_tok for key, w in block_weights.items() if "experts" in key)
    layers = text.num_hidden_layers - (getattr(text, "layer_types", None) or []).count("linear_attention")
    for_image = 0
    if name == "vision":  # the tower is frozen, so it has only a forward pass
        tower = config.vision_config
        patches = (tower.image_size // tower.patch_size) ** 2
        weights = sum(weight.numel() for weight in model.model.vision_model.encoder.parameters())
        for_image = 2 * patches * (weights + 2 * patches * tower.hidden_size * tower.num_hidden_layers)
    # Forward and the inputs' gradient; also the weights' gradient in full tuning, or the reference's forward in DPO.
    products = 3 if name in ("full", "dpo") else 2

    def flops(sequence):
        length, trained = len(sequence["labels"]), sum(label >= 0 for label in sequence["labels"])
        attention = (3 + (name == "dpo")) * 2 * length**2 * text.hidden_size * layers
        return (
            2 * products * (in_blocks * length + text.vocab_size * text.hidden_size * trained) + attention + for_image
        )

    return [sum(map(flops, step)) for step in steps]
