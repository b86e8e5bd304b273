"""Reads the weights of a transformers folder, and divides tensors among the files of a new one."""

from pathlib import Path
from typing import Any

from tuneboard.messages import InputError
from tuneboard.reshard.reading import LazyStateDict, LazyTensor, open_weights, read_object, size_of
from tuneboard.reshard.writing import Output
from tuneboard.runs.conversions import CONFIG

INDEX = "model.safetensors.index.json"
_SINGLE = "model.safetensors"
_LARGEST_FILE = 4 * 2**30


def read_weights(folder: Path) -> LazyStateDict:
    """Return the folder's tensors, from the files that transformers itself would prefer."""
    for name in (_SINGLE, "pytorch_model.bin"):
        if (folder / name).exists():
            return _tensors(open_weights(folder / name))
        index = folder / f"{name}.index.json"
        if index.exists():
            return _tensors(_read_indexed(index))
    raise InputError("reshard.missing_shard", path=folder / (INDEX if any(folder.glob("model-*")) else _SINGLE))


def output_of(state_dict: LazyStateDict, config: dict[str, Any], count: int | None = None) -> Output:
    """Plan a folder with this config, and these tensors in `count` files or in as many as their size calls for."""
    files = into_files(state_dict, count)
    output = Output(files, {CONFIG: config})
    if len(files) > 1:
        output.documents[INDEX] = index_of(files)
    return output


def into_files(state_dict: LazyStateDict, count: int | None) -> dict[str, LazyStateDict]:
    """Return the tensors by file name, in their order, in `count` files of about equal size."""
    total = size_of(state_dict)
    if count and count > len(state_dict):
        raise InputError("reshard.too_many_files", shards=count, count=len(state_dict))
    count = count or min(len(state_dict), 1 + total // _LARGEST_FILE)
    groups: list[LazyStateDict] = [{}]
    placed = 0
    for number, (name, tensor) in enumerate(state_dict.items()):
        files_left = count - len(groups)
        one_tensor_for_each = len(state_dict) - number == files_left
        is_full = placed + tensor.nbytes / 2 > total * len(groups) / count
        if groups[-1] and files_left and (is_full or one_tensor_for_each):
            groups.append({})
        groups[-1][name] = tensor
        placed += tensor.nbytes
    if count == 1:
        return {_SINGLE: state_dict}
    return {f"model-{number:05}-of-{count:05}.safetensors": group for number, group in enumerate(groups, 1)}


def index_of(files: dict[str, LazyStateDict]) -> dict[str, object]:
    weight_map = {name: file for file, state_dict in files.items() for name in state_dict}
    return {"metadata": {"total_size": sum(map(size_of, files.values()))}, "weight_map": weight_map}


def _read_indexed(index: Path) -> LazyStateDict:
    weight_map = read_object(index).get("weight_map")
    if (
        not weight_map
        or not isinstance(weight_map, dict)
        or not all(isinstance(file, str) for file in weight_map.values())
    ):
        raise InputError("reshard.bad_index", path=index)
    files = {file: open_weights(index.parent / file) for file in sorted(set(weight_map.values()))}
    for name, file in weight_map.items():
        if name not in files[file]:
            raise InputError("reshard.lacks_tensor", path=index.parent / file, name=name, other=index.name)
    return {name: tensor for state_dict in files.values() for name, tensor in state_dict.items()}


def _tensors(state_dict: LazyStateDict) -> LazyStateDict:
    return {name: value for name, value in state_dict.items() if isinstance(value, LazyTensor)}
