import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests.support import tiny
from tests.support.micro_batches import on_training_micro_batches
from tests.support.running import DEVICES, logged, notices, train_here
from tuneboard.config import workspace
from tuneboard.launch.worker_host import StopRequested
from tuneboard.messages import InputError
from tuneboard.runs.run import Run


def stopped_at(step, device="cpu", **settings):
    run = Run(workspace.saves() / "run")
    asking = on_training_micro_batches(lambda number, *_: run.stop_request.touch() if number == step else None)
    with asking, pytest.raises(StopRequested):
        train_here("run", device, **settings)
    run.stop_request.unlink()
    return run


def assert_same_weights(run, other, device="cpu"):
    ours, theirs = (load_file(next(each.path.glob("*.safetensors"))) for each in (run, other))
    exactly = {"rtol": 0, "atol": 0} if device == "cpu" else {"rtol": 0, "atol": 1e-3}  # CUDA sums in no fixed order
    torch.testing.assert_close(ours, theirs, **exactly)
    for key in ("current_steps", "total_tokens", "lr"):
        assert logged(run, key) == logged(other, key)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "variant",
    [
        {"lora_dropout": 0.3, "val_size": 2, "eval_steps": 3},
        {"finetuning_type": "full", "learning_rate": 1e-3},
        {"additional_target": "lm_head", "compute_type": "bf16", "optim": "sgd"},
        {"compute_type": "fp16", "optim": "sgd"},
    ],
)
def test_resuming_in_the_second_epoch_equals_the_unbroken_run(job, variant, device):
    job.update(max_steps=10, **variant)
    run = stopped_at(6, device, **job)
    assert list(run.checkpoints()) == [6]
    assert not run.train_results.exists()
    train_here("run", device, **job)
    assert_same_weights(run, train_here("unbroken", device, **job), device)


@pytest.mark.parametrize("name", ["optimizer.safetensors", "adapter_model.safetensors", "checkpoint.json"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "missing"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(job, name, damage):
    run = stopped_at(4, **job, save_steps=2)
    path = run.checkpoints()[4] / name
    content = path.read_bytes()
    flipped = content.replace(b'"step": 4', b'"step": 5') if name.endswith("json") else content[:-1] + b"\x01"
    path.unlink() if damage == "missing" else path.write_bytes(content[:-9] if damage == "cut" else flipped)
    train_here("run")
    assert "checkpoint-4 is damaged" in notices(run)
    assert "Resumed from checkpoint-2" in notices(run)
    assert_same_weights(run, train_here("unbroken", **job))


def test_a_changed_rate_is_used_and_recorded(job):
    job.update(lr_scheduler_type="constant")
    run = stopped_at(3, **job)
    train_here("run", learning_rate=0)
    assert logged(run, "lr") == [0.01] * 3 + [0] * 3
    before, after = (load_file(run.checkpoints()[step] / "adapter_model.safetensors") for step in (3, 6))
    torch.testing.assert_close(before, after, rtol=0, atol=0)
    assert "From step 4 on, learning_rate is 0.0 (it was 0.01)" in notices(run)


def test_another_execution_resumes_to_the_same_losses(job):
    run = stopped_at(3, **job)
    train_here("run", layout="padded", micro_batch_tokens=100)
    assert logged(run, "loss") == pytest.approx(logged(train_here("unbroken", **job), "loss"), abs=1e-4)


def test_what_would_make_it_another_run_is_refused_by_name(job, home):
    run = stopped_at(3, **job)
    with pytest.raises(InputError, match="lora_rank, seed"):
        train_here("run", seed=1, lora_rank=4)
    with pytest.raises(InputError, match="max_steps"):
        train_here("run", seed=42, lora_rank=8, max_steps=2)
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(22, seed=5))
    with pytest.raises(InputError, match=r"chats\.jsonl"):
        train_here("run", max_steps=6)
    assert list(run.checkpoints()) == [3]


def test_resuming_does_not_need_the_token_cache(job):
    run = stopped_at(3, **job)
    shutil.rmtree(workspace.cache())
    train_here("run")
    assert_same_weights(run, train_here("unbroken", **job))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"save_steps": 2}, [2, 4, 6]),
        ({"save_steps": 1, "save_total_limit": 3}, [4, 5, 6]),
        ({"save_steps": 3, "save_minutes": 1e-9}, [3, 4, 5, 6]),
    ],
)
def test_checkpoints_go_by_steps_and_by_time_and_are_pruned(job, settings, kept):
    assert list(train_here("run", **job, **settings).checkpoints()) == kept


@pytest.mark.parametrize(
    "method", [{"additional_target": "lm_head"}, {"finetuning_type": "full", "use_adam_mini": True}]
)
def test_weights_that_were_pickled_transposed_train_and_resume_like_others(job, tmp_path, method):
    job.update(method, max_steps=4)
    plain = train_here("plain", **{**job, "model_name_or_path": str(tiny.save_model(tmp_path / "plain"))})
    stored = tiny.save_model(tmp_path / "pickled") / "model.safetensors"
    by_column = {name: tensor.t().contiguous().t() for name, tensor in load_file(stored).items()}
    torch.save(by_column, stored.with_name("pytorch_model.bin"))
    stored.unlink()
    job.update(model_name_or_path=str(stored.parent))
    run = stopped_at(2, **job)
    train_here("run", **job)
    assert logged(run, "loss") == pytest.approx(logged(plain, "loss"), abs=1e-4)
