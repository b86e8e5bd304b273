"""Tiny models, uneven rows, and the plain computation: one sequence at a time through transformers' own modules."""

from types import SimpleNamespace

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForSequenceClassification

from tests.support.tiny import SIZES
from tuneboard.backends.megatron.mtp import add_mtp_layers
from tuneboard.data.tokens import Picture, Tokens
from tuneboard.model.vision import language_model_class, processor_inputs, sees_images

PAD = 0
_PICTURE_IDS = {"image_token_id": 384, "video_token_id": 385, "vision_start_token_id": 386, "vision_end_token_id": 387}
_TOWER = {"depth": 2, "num_heads": 2, "patch_size": 2, "intermediate_size": 32, "initializer_range": 0.2}
_QWEN3_TOWER = {
    "hidden_size": 16,
    "out_hidden_size": 32,
    "num_position_embeddings": 16,
    "deepstack_visual_indexes": [0],
}
_TOWERS = {
    "qwen2_vl": {"embed_dim": 16, "hidden_size": 32},
    "qwen2_5_vl": {"hidden_size": 16, "out_hidden_size": 32, "window_size": 8, "fullatt_block_indexes": [1]},
    "qwen3_vl": _QWEN3_TOWER,
    "qwen3_vl_moe": _QWEN3_TOWER,
}


def make_model(settings, family="llama", lora=None, frozen=(), **config):
    """Norms, biases and B factors are random too, so that one in the wrong place would show."""
    torch.manual_seed(0)
    config = {**SIZES, "head_dim": 8, "num_labels": 1, **config}
    if family in _TOWERS:
        rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
        text = {**config, "vocab_size": 388, "rope_parameters": rope}
        tied = config.get("tie_word_embeddings", False)
        config = {
            "text_config": text,
            "vision_config": _TOWER | _TOWERS[family],
            "tie_word_embeddings": tied,
            **_PICTURE_IDS,
        }
    config = AutoConfig.for_model(family, **config)
    kind = AutoModelForSequenceClassification if settings.stage == "rm" else language_model_class(config)
    model = kind.from_config(config, attn_implementation="eager")
    add_mtp_layers(model, settings.mtp_num_layers, settings.seed)
    for name in frozen:
        model.get_submodule(name).requires_grad_(False)
    if lora:
        model = get_peft_model(model, LoraConfig(r=3, lora_alpha=2, **lora))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model


def rows_for(model):
    """A vision-language model gets images and a video in some of the rows."""
    rows = make_rows(min(SIZES["vocab_size"], model.config.get_text_config().vocab_size))
    if sees_images(model.config):
        rows[0] = _with_picture(rows[0], "image", [1, 4, 6], 1)
        rows[2] = _with_picture(_with_picture(rows[2], "image", [1, 2, 4], 2), "image", [1, 4, 2], 9)
        if model.config.model_type == "qwen2_vl":
            rows[4] = _with_picture(rows[4], "video", [2, 4, 4], 3)
    return rows


def _with_picture(row, kind, grid, start):
    end = start + np.prod(grid) // 4
    pixels = np.random.default_rng(start).standard_normal((np.prod(grid), 24), np.float32)
    row.ids[start:end], row.trained[start:end] = _PICTURE_IDS[f"{kind}_token_id"], False
    picture = Picture(kind, "", "", "", grid, 1.0, SimpleNamespace(pixels=lambda _: pixels), start, end)
    return Tokens(row.ids, row.trained, pictures=(*row.pictures, picture))


def make_rows(vocab, lengths=(13, 2, 21, 7, 16, 3, 9)):
    """The longer ones hold the pad token and the last token of the vocabulary, and have gaps in what is trained."""
    chance = np.random.default_rng(0)
    rows = []
    for length in lengths:
        ids, trained = chance.integers(1, vocab, length, dtype=np.int32), chance.random(length) < 0.6
        ids[3:4], ids[5:6] = PAD, vocab - 1
        trained[0], trained[3:6:2], trained[-1] = False, True, True
        rows.append(Tokens(ids, trained))
    return rows


def sequence_loss(outputs):
    """Like a preference loss, not a sum over tokens: a rank that saw only part of a sequence would get it wrong."""
    return -outputs.sum() + 0.1 * outputs.mean() ** 2


def logits_by_depth(model, ids):
    """Item k is [len(ids) - k, vocabulary], and its row t predicts token t + k + 1."""
    body = model.base_model
    hidden = body(ids[None], use_cache=False).last_hidden_state
    found = [model.lm_head(hidden)[0]]
    for depth, layer in enumerate(model.mtp.layers if hasattr(model, "mtp") else (), 1):
        length = len(ids) - depth
        if length < 1:
            break
        joined = torch.cat([layer.enorm(body.embed_tokens(ids[None, depth:])), layer.hnorm(hidden[:, :length])], -1)
        hidden = layer.transformer_layer(
            layer.eh_proj(joined),
            attention_mask=torch.full((1, 1, length, length), -torch.inf, device=ids.device).triu(1),
            position_embeddings=body.rotary_emb(hidden, torch.arange(length, device=ids.device)[None]),
        )
        hidden = layer.final_layernorm(hidden)
        found.append(model.lm_head(hidden)[0])
    return found


def outputs_by_depth(model, row):
    ids, trained = torch.from_numpy(row.ids).long(), torch.from_numpy(row.trained)
    if hasattr(model, "score"):
        return [torch.cat([model(ids[None, : place + 1]).logits[0] for place in trained.nonzero()[:, 0]])]
    if hasattr(model, "mtp"):
        by_depth = logits_by_depth(model, ids)
    else:
        by_depth = model(input_ids=ids[None], **processor_inputs(model, ids[None], [row])).logits
    return [
        logits[:-1].log_softmax(-1).gather(1, ids[ahead:, None])[trained[ahead:], 0]
        for ahead, logits in enumerate(by_depth, 1)
    ]


def balancing_loss(model, rows):
    """transformers' own, for rows that go through the model together."""
    ids = [torch.from_numpy(row.ids).long() for row in rows]
    ids, mask = (
        torch.nn.utils.rnn.pad_sequence(part, batch_first=True) for part in (ids, list(map(torch.ones_like, ids)))
    )
    return model(input_ids=ids, attention_mask=mask, output_router_logits=True).aux_loss


def train(model, rows, settings, steps, denominator, micro_batches=()):
    """Return each step's loss and gradient norm, and the optimizer. The `micro_batches` are each balanced."""
    optimizer = torch.optim.SGD(model.parameters(), settings.learning_rate, settings.momentum)
    log = []
    for _ in range(steps):
        outputs = [outputs_by_depth(model, row) for row in rows]
        loss = sum(sequence_loss(own[0]) for own in outputs) / denominator
        loss = loss + sum(len(part) * balancing_loss(model, part) for part in micro_batches) / denominator
        ahead = -sum(depth.sum() for own in outputs for depth in own[1:]) / denominator
        (loss + ahead * settings.mtp_loss_scaling_factor / max(1, settings.mtp_num_layers)).backward()
        log.append([loss.item(), torch.nn.utils.clip_grad_norm_(model.parameters(), settings.max_grad_norm).item()])
        optimizer.step()
        optimizer.zero_grad()
    return log, optimizer
