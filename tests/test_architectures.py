"""Every architecture in the catalog goes from training to an export, checked by plain transformers and peft."""

import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests.support import architectures, tiny, vision
from tests.support.architectures import ARCHITECTURES, VARIANTS
from tests.support.running import DEVICES, logged, notices
from tests.support.trained_runs import export_here, finished
from tests.support.unseen import reworded_copy
from tuneboard import files
from tuneboard.config import catalog
from tuneboard.config.inference_options import Sampling
from tuneboard.runs.attachments import user_turn
from tuneboard.serving.chat_model import ChatModel

WEIGHTS = "adapter_model.safetensors"
NEW_TOKENS = 4


def test_every_catalog_entry_has_a_case_and_claims_images_only_if_that_case_shows_them():
    for model in catalog.models():
        assert model.architecture in ARCHITECTURES, f"Add {model.architecture} to tests/support/architectures.py."
        assert model.images == (model.architecture in vision.FAMILIES), model.huggingface


def write_data(folder, sees):
    """Write three rows. For a model that sees, they have one image, another of a different shape, and none."""
    rows = tiny.chats(3)
    if sees:
        for seed, size in enumerate([(40, 32), (32, 56)]):
            vision.write_image(folder / f"{seed}.png", seed, *size)
            question = rows[seed]["messages"][-2]
            question["content"] = "<image>" + question["content"]
            rows[seed]["images"] = [f"{seed}.png"]
    return tiny.write_rows(folder / "rows.jsonl", rows)


@torch.no_grad()
def mean_loss(model, folder, data, model_type):
    rows = [vision.plain_inputs(folder, row, data.parent, family=model_type) for row in vision.read_rows(data)]
    counts = [int((row["labels"] != -100).sum()) for row in rows]
    losses = [model(**row, use_cache=False).loss.item() for row in rows]
    return pytest.approx(sum(loss * count for loss, count in zip(losses, counts, strict=True)) / sum(counts), rel=2e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", [*ARCHITECTURES, *VARIANTS])
def test_it_trains_resumes_scores_chats_and_exports(case, device, home):
    model_type, config = VARIANTS.get(case, (case, {}))
    sees = model_type in vision.FAMILIES
    folder = architectures.save(home / "model", model_type, **config)
    data = write_data(home / "data", sees)
    held_out = reworded_copy(data)
    job = {"model_name_or_path": "model", "dataset": data.name, "eval_dataset": held_out.name, "global_batch_size": 3}
    job |= {"max_steps": 3, "save_steps": 2, "learning_rate": 1e-2, "warmup_steps": 0, "max_new_tokens": NEW_TOKENS}

    # Training starts from the published model, and changes every tensor of an adapter that fits that class.
    trained = finished(device=device, **job, max_predictions=0)  # The answers are those of the resumed run.
    run = trained.run
    base, tuned = architectures.load(model_type, folder), architectures.load(model_type, folder, run.path)
    assert logged(run, "loss")[0] == mean_loss(base, folder, data, model_type)
    adapter = load_file(run.path / WEIGHTS)
    assert [key for key, tensor in adapter.items() if not tensor.any()] == []

    (run.path / WEIGHTS).unlink()
    shutil.rmtree(run.path / "checkpoint-3")
    trained = finished(device=device, max_predictions=None)
    assert "Resumed from checkpoint-2" in notices(run)
    torch.testing.assert_close(load_file(run.path / WEIGHTS), adapter, rtol=0, atol=0 if device == "cpu" else 1e-4)

    scores, tuned_loss = files.read_json(run.eval_results), mean_loss(tuned, folder, held_out, model_type)
    assert scores["base"]["loss"] == mean_loss(base, folder, held_out, model_type)
    assert scores["tuned"]["loss"] == tuned_loss != scores["base"]["loss"]

    row = vision.read_rows(held_out)[1]
    expected = vision.greedy_text(tuned, folder, vision.plain_inputs(folder, row, data.parent, ask=True), NEW_TOKENS)
    assert vision.read_rows(run.predictions)[1]["predict"] == expected.strip()
    *earlier, question, _ = row["messages"]
    attached = [("image", data.parent / name) for name in row.get("images", ())]
    chat = ChatModel(trained, ["cpu"] if device == "cpu" else [])
    prompt = chat.prompt([*earlier, user_turn(question["content"], attached)])
    assert chat.answer(prompt, Sampling(max_new_tokens=NEW_TOKENS)).text.strip() == expected.strip()
    assert chat.takes_media == sees

    export_here(trained, home / "adapter", export_format="adapter")
    exported = architectures.load(model_type, folder, home / "adapter")
    assert scores["tuned"]["loss"] == mean_loss(exported, home / "adapter", held_out, model_type)
    export_here(trained, home / "merged")
    exported = architectures.load(model_type, home / "merged")
    assert scores["tuned"]["loss"] == mean_loss(exported, home / "merged", held_out, model_type)
    assert load_file(home / "merged" / "model.safetensors").keys() == load_file(folder / "model.safetensors").keys()
