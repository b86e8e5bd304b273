"""Their training, prediction, chat and export files, and the adapters that their runs left."""

import io
import math

import pytest
import torch
import yaml
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.running import logged, train_here
from tuneboard.cli import main
from tuneboard.jobs import requests, submit
from tuneboard.messages import InputError
from tuneboard.runs import records, store
from tuneboard.runs.evaluation_plan import Plan
from tuneboard.runs.run import State
from tuneboard.runs.trained import Trained

RUNS = "saves/SmolLM2-135M-Instruct/lora"


@pytest.fixture
def adapted(moved_in, tiny_model):
    """Their run, with the tiny model and an adapter for it. Gives the adapted model."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    model = get_peft_model(model, LoraConfig(target_modules="all-linear", init_lora_weights=False)).eval()
    model.save_pretrained(moved_in / RUNS / "run1")
    for record in (moved_in / RUNS).glob("*/training_args.yaml"):
        changes = {"model_name_or_path": str(tiny_model), "template": "default"}
        record.write_text(yaml.safe_dump(yaml.safe_load(record.read_text()) | changes))
    return model


@pytest.fixture
def not_launched(monkeypatch):
    """A submission is recorded as usual, but no process starts."""

    monkeypatch.setattr(submit, "_launch", lambda run, state: run.write_state(state))


def their_file(home, tiny_model, **more):
    values = {"model_name_or_path": str(tiny_model), "adapter_name_or_path": f"{RUNS}/run1", "template": "default"}
    path = home / "their.yaml"
    path.write_text(yaml.safe_dump({**values, "trust_remote_code": True, **more}))
    return str(path)


@pytest.mark.usefixtures("warm_start")
def test_their_record_trains_beside_their_run_with_as_many_steps(adapted, moved_in, keep_unchanged, capsys):
    keep_unchanged()
    assert main(["train", f"{RUNS}/run1/training_args.yaml", "compute_type=fp32", "swanlab_api_key=s3cret"]) == 0
    assert "plot_loss" in capsys.readouterr().err
    (own,) = (run for run in store.all_runs() if run.state_file.exists())
    theirs = store.find_run("run1")
    assert logged(own, "total_steps")[0] == logged(theirs, "total_steps")[0]
    assert logged(own, "lr") == pytest.approx(logged(theirs, "lr"))
    assert not [path for path in moved_in.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_steps_and_intervals_are_counted_as_in_transformers(job):
    values = {key: job[key] for key in ("model_name_or_path", "dataset")}
    batch = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 4, "num_train_epochs": 2.5}
    run = train_here("run", **values, **batch, save_strategy="epoch", logging_steps=0.5, warmup_steps=0.25)
    assert logged(run, "total_steps")[0] == math.ceil(2.5 * math.ceil(math.ceil(22 / 2) / 4)) == 8
    assert (list(run.checkpoints()), logged(run, "current_steps")) == ([3, 6, 8], [1, 4, 8])


@pytest.mark.parametrize("command", ["train", "eval"])
def test_a_prediction_file_becomes_an_evaluation(adapted, keep_unchanged, not_launched, command):
    keep_unchanged()
    assert main([command, f"{RUNS}/eval_tuned/training_args.yaml", "--detach"]) == 0
    (run,) = (run for run in store.all_runs() if run.state_file.exists())
    settings, plan = records.settings_of(run), Plan.read(run)
    assert (run.state().kind, plan.temperature, plan.top_p) == ("eval", 0.95, 0.7)
    assert (settings.dataset, settings.max_samples, settings.max_new_tokens) == (("support",), 8, 24)
    assert (settings.adapter_name_or_path, settings.template) == (f"{RUNS}/run1", "default")


def test_their_run_is_scored_in_its_own_template(adapted, keep_unchanged, not_launched):
    keep_unchanged()
    plan = Plan.read(requests.evaluate(f"{RUNS}/run1", {"dataset": "support"}))
    assert (plan.tuned.model["adapter_name_or_path"], plan.temperature) == (f"{RUNS}/run1", 0)
    assert plan.tuned.model["template"] == plan.base.model["template"] == "default"


def test_a_checkpoint_in_output_dir_is_resumed_unless_it_may_be_overwritten(job, home, not_launched):
    values = {**job, "output_dir": "saves/run"}
    run = requests.start(values)
    (checkpoint := run.path / "checkpoint-2").mkdir()

    def start(status, **changes):
        run.write_state(State(status=status, created=1.0))
        return requests.start({**values, **changes}).state().created == 1.0 and checkpoint.exists()

    assert start("stopped", learning_rate=0.5)
    assert records.settings_of(run).learning_rate == 0.5
    assert start("finished", do_train=True, max_steps=9)
    assert start("stopped", resume_from_checkpoint="saves/run/checkpoint-2", overwrite_output_dir=True)
    for status, changes, words in (
        ("stopped", {"lora_rank": 2}, "lora_rank cannot change"),
        ("finished", {"max_steps": 12}, "is not empty"),
        ("stopped", {"resume_from_checkpoint": "saves/other/checkpoint-2"}, "newest checkpoint"),
    ):
        with pytest.raises(InputError, match=words):
            start(status, **changes)
    assert not start("stopped", overwrite_output_dir=True)


def test_chat_takes_their_run_and_their_file(adapted, moved_in, tiny_model, keep_unchanged, monkeypatch, capsys):
    path = their_file(moved_in, tiny_model, infer_backend="huggingface", do_sample=False)
    keep_unchanged()
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    prompt = tokenizer("Human: red cat<|im_end|>\nAssistant:", return_tensors="pt").input_ids
    answer = adapted.generate(input_ids=prompt, max_new_tokens=6)[0, prompt.shape[1] :]
    expected = tokenizer.decode(answer, skip_special_tokens=True)
    for words in (["run1"], [path]):
        monkeypatch.setattr("sys.stdin", io.StringIO("red cat\n"))
        assert main(["chat", *words, "max_new_tokens=6"]) == 0
        assert [*filter(str.isalnum, capsys.readouterr().out)] == [*filter(str.isalnum, expected)] != []


@pytest.mark.usefixtures("warm_start")
def test_export_takes_their_file(adapted, moved_in, tiny_model, keep_unchanged):
    path = their_file(moved_in, tiny_model, export_dir="out", export_size=5, export_device="cpu")
    keep_unchanged()
    assert main(["export", path, "export_quantization_bit=4"]) == 2
    assert main(["export", path]) == 0
    ids = torch.arange(3, 30)[None]
    merged = AutoModelForCausalLM.from_pretrained(moved_in / "out")
    torch.testing.assert_close(merged(ids).logits, adapted(ids).logits, atol=1e-4, rtol=1e-4)
    chat = [{"role": "user", "content": "a"}]
    prompt = AutoTokenizer.from_pretrained(moved_in / "out").apply_chat_template(chat, tokenize=False)
    assert prompt == "Human: a<|im_end|>\nAssistant:"


def test_a_run_from_their_command_line_has_no_record_and_is_still_usable(adapted, moved_in, tiny_model):
    folder = moved_in / RUNS / "run1"
    for name in ("training_args.yaml", "llamaboard_config.yaml"):
        (folder / name).unlink()
    tuned = Trained.of(store.find_run("run1")).tuned_spec
    assert (tuned.model_name_or_path, tuned.adapters) == (str(tiny_model), (f"{RUNS}/run1",))
