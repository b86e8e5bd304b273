"""The four conversions between Meta's format and that of transformers.

Each checks its source and returns the files to write, with lazy tensors. None writes anything itself.
"""

from pathlib import Path
from typing import Any

from tuneboard.messages import InputError, Message
from tuneboard.reshard import hf_folder
from tuneboard.reshard import tokenizer as meta_tokenizer
from tuneboard.reshard.configs import ORIGIN_FILE, ORIGIN_KEY, DenseConfig, Origin, Params, require_dense
from tuneboard.reshard.dense import EMBEDDINGS, HEAD, biased_modules, rename, reorder_rotary_rows, whole_and_unfused
from tuneboard.reshard.experts import arrange_experts
from tuneboard.reshard.meta_folder import MetaFolder, shard_name, splits_hidden
from tuneboard.reshard.reading import LazyStateDict, LazyTensor, is_identical, read_object, validated
from tuneboard.reshard.shards import Shard, ShardSet, unknown_tensors
from tuneboard.reshard.writing import Output
from tuneboard.runs.conversions import CONFIG, PARAMS, Request


def meta_to_meta(request: Request) -> Output:
    folder = MetaFolder(request.source)
    shards = folder.open()
    size = request.shards or folder.size
    output = _meta_output(shards, size, folder.stored_params, folder.origin.config)
    unknown = unknown_tensors(shards.entries)
    if unknown and folder.size == 1 and size > 1:
        output.notices.append(Message("reshard.taken_as_replicated", count=len(unknown), name=unknown[0]))
    return output


def hf_to_meta(request: Request) -> Output:
    source, path = request.source, request.source / CONFIG
    config = _unquantized_config(source)
    dense = DenseConfig.from_config(config, path)
    state_dict = hf_folder.read_weights(source)
    if config.get("tie_word_embeddings") and EMBEDDINGS in state_dict:
        state_dict.setdefault(HEAD, state_dict[EMBEDDINGS])
    biased = _biased(config)
    state_dict = rename(state_dict, dense, biased, to_meta=True, source=source)
    stored_params = _params_for(config, path)
    params = Params(**stored_params)
    hidden_split = splits_hidden(params, Origin.parse(config.get(ORIGIN_KEY, {}), path))
    shards = ShardSet({0: Shard(source, state_dict)}, 1, params, hidden_split)
    output = _meta_output(shards, request.shards or 1, stored_params, config)
    for name, share in output.shards.items():
        output.shards[name] = reorder_rotary_rows(share, dense.head_dim, to_meta=True)
    features = dense.unsupported_by_meta()
    if biased:
        features.append("bias")
    if features:
        output.notices.append(Message("reshard.beyond_metas_code", features=", ".join(features)))
    if not (source / meta_tokenizer.FILE).exists():
        output.notices.append(Message("reshard.no_meta_tokenizer"))
    return output


def meta_to_hf(request: Request) -> Output:
    source, folder = request.source, MetaFolder(request.source)
    require_dense(folder.stored_params, source / PARAMS)
    shards = folder.open()
    state_dict = whole_and_unfused(shards)
    embeddings = _matrix(state_dict, "tok_embeddings.weight", source)
    gate = _matrix(state_dict, "layers.0.feed_forward.w1.weight", source)
    dense = DenseConfig.from_params(folder.params, embeddings.shape[0], gate.shape[0])
    tied = is_identical(embeddings, state_dict.setdefault("output.weight", embeddings))
    has_tokenizer = any((source / name).exists() for name in ("tokenizer.json", "tokenizer_config.json"))
    tokenizer, notice = (None, None) if has_tokenizer else meta_tokenizer.convert_tokenizer(source, dense.vocab_size)

    # The config.json that the model came from is restored, for as long as it still describes the model.
    config = folder.origin.config
    if not config or _params_for(config, source / ORIGIN_FILE) != folder.stored_params:
        ids = meta_tokenizer.token_ids(meta_tokenizer.load_present_tokenizer(source) if has_tokenizer else tokenizer)
        known = Origin(params=folder.stored_params, hidden_split=shards.hidden_split)
        config = _new_config(dense, state_dict) | ids | {"tie_word_embeddings": tied, ORIGIN_KEY: known.stored()}
    elif config.get("tie_word_embeddings"):  # training in Meta's format unties them
        config = config | {"tie_word_embeddings": tied}
    state_dict = rename(state_dict, dense, _biased(config), to_meta=False, source=source)
    if config.get("tie_word_embeddings"):
        del state_dict[HEAD]
    output = hf_folder.output_of(reorder_rotary_rows(state_dict, dense.head_dim, to_meta=False), config, request.shards)
    output.tokenizer = tokenizer
    if notice:
        output.notices.append(notice)
    return output


def hf_to_hf(request: Request) -> Output:
    source = request.source
    config = _unquantized_config(source) if request.experts else read_object(source / CONFIG)
    state_dict = hf_folder.read_weights(source)
    if request.experts:
        state_dict = arrange_experts(state_dict, config, request.experts == "stacked", source)
    output = hf_folder.output_of(state_dict, config, request.shards)
    if request.experts == "separate" and config["model_type"] == "gpt_oss":
        output.notices.append(Message("reshard.stacked_only"))
    return output


def _meta_output(shards: ShardSet, size: int, stored_params: dict[str, Any], config: dict[str, Any] | None) -> Output:
    if "model_parallel_size" in stored_params:
        stored_params = stored_params | {"model_parallel_size": size}
    output = Output({shard_name(rank): shards.for_rank(rank, size) for rank in range(size)}, {PARAMS: stored_params})
    if config or (size == 1 and shards.hidden_split != splits_hidden(shards.params, Origin())):
        output.documents[ORIGIN_FILE] = Origin(config=config, hidden_split=shards.hidden_split).stored()
    if size > shards.params.kv_heads:
        output.notices.append(Message("reshard.repeated_heads", shards=size, heads=shards.params.kv_heads))
    return output


def _unquantized_config(source: Path) -> dict[str, Any]:
    config = read_object(source / CONFIG)
    if config.get("quantization_config"):
        raise InputError("reshard.quantized", path=source)
    return config


def _params_for(config: dict[str, Any], path: Path) -> dict[str, Any]:
    """Return the params.json that the model came with if it still describes the model, or else a new one."""
    dense = DenseConfig.from_config(config, path)
    stored = Origin.parse(config.get(ORIGIN_KEY, {}), path).params
    if stored:
        params = validated(Params, stored, path)
        if DenseConfig.from_params(params, dense.vocab_size, dense.intermediate_size) == dense:
            return stored
    return dense.params()


def _new_config(dense: DenseConfig, state_dict: LazyStateDict) -> dict[str, Any]:
    """Return a config.json of the family that the model's biases and attention window fit."""
    has_query_bias = "layers.0.attention.wq.bias" in state_dict
    biases = {}
    if dense.sliding_window:
        family = "mistral"
    elif has_query_bias and "layers.0.attention.wo.bias" not in state_dict:
        family = "qwen2"
    else:
        family = "llama"
        biases = {"attention_bias": has_query_bias, "mlp_bias": "layers.0.feed_forward.w1.bias" in state_dict}
    dtype = str(state_dict["tok_embeddings.weight"].dtype).removeprefix("torch.")
    return dense.config(family) | biases | {"torch_dtype": dtype}


def _biased(config: dict[str, Any]) -> set[str]:
    return biased_modules(config["model_type"], bool(config.get("attention_bias")), bool(config.get("mlp_bias")))


def _matrix(state_dict: LazyStateDict, name: str, source: Path) -> LazyTensor:
    tensor = state_dict.get(name)
    if not isinstance(tensor, LazyTensor) or len(tensor.shape) != 2 or not tensor.nbytes:
        raise InputError("reshard.model_lacks", path=source, name=name)
    return tensor
