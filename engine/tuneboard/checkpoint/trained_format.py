"""How a trained model is prompted and where its answers end, from the files that were saved with its weights."""

from transformers import AutoTokenizer

from tuneboard import files
from tuneboard.config.resolve import model_location
from tuneboard.data.hub import explain_loading_errors
from tuneboard.data.render import Renderer
from tuneboard.data.tokenizer import load_tokenizer
from tuneboard.messages import InputError
from tuneboard.runs.trained import Trained


def trained_renderer(trained: Trained) -> Renderer:
    """Editing or moving the template's file after the run changes nothing."""
    if not trained.has_tokenizer:
        return Renderer(load_tokenizer(trained.tuned), trained.base)
    with explain_loading_errors(str(trained.folder)):
        folder = model_location(str(trained.folder), "tokenizer_config.json")
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trained.base.trust_remote_code)
    if not tokenizer.chat_template:
        raise InputError("file.missing", path=trained.folder / "chat_template.jinja")
    return Renderer(tokenizer, trained.base)


def trained_stop_ids(trained: Trained, renderer: Renderer) -> list[int]:
    """The token that the run learned to end on comes first."""
    stored = files.read_json(trained.folder / "generation_config.json").get("eos_token_id", [])
    stops = [*renderer.stop_ids, *(stored if isinstance(stored, list) else [stored])]
    return [stop for stop in dict.fromkeys(stops) if stop is not None]
