"""Each stage's losses, metrics, gradient norms and updates against its plain twin."""

import pytest
import torch
from peft import PeftModel
from transformers import AutoTokenizer

from tests.objectives import plain_stages
from tests.support import plain, tiny
from tests.support.running import DEVICES, logged, train_here
from tuneboard import files

SGD = {"optim": "sgd", "learning_rate": 0.2, "lr_scheduler_type": "constant", "disable_shuffling": True}
FULL = {"finetuning_type": "full"}
SPLITS = {
    "shared": {},
    "packed": {"share_prefixes": False, "micro_batch_tokens": 200},
    "padded": {"layout": "padded"},
    "one_by_one": {"micro_batch_tokens": 1, "gradient_checkpointing": True},
}


def check(settings, rows, device="cpu"):
    run = train_here("run", device, **settings)
    model, expected = plain_stages.train(settings, rows, device)
    for key, values in expected.items():
        assert logged(run, key) == pytest.approx(values, rel=5e-4, abs=5e-5), key
    load = plain_stages.load_classifier if settings["stage"] == "rm" else plain.load
    full = settings.get("finetuning_type") == "full"
    saved = load(run.path) if full else PeftModel.from_pretrained(load(settings["model_name_or_path"]), run.path)
    torch.testing.assert_close(saved.state_dict(), model.state_dict(), rtol=1e-4, atol=2e-5)
    return run, expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "values",
    [
        {"pref_loss": "sigmoid", **FULL},
        {"pref_loss": "hinge", "pref_beta": 0.5},
        {"pref_loss": "ipo", "pref_ftx": 0.5},
        {"pref_loss": "orpo", "pref_beta": 0.7},
        {"pref_loss": "simpo", "pref_beta": 2.0, "simpo_gamma": 0.8},
    ],
    ids=lambda values: values["pref_loss"],
)
def test_each_preference_loss(staged, values, device):
    check(*staged("dpo", **SGD, **values), device)


def test_ld_dpo_weighs_the_longer_answers_end_in_training_alone(staged):
    settings, rows = staged("dpo", **SGD, ld_alpha=0.3)
    check(settings, rows)
    scored = train_here("scored", **{**settings, "max_steps": 1, "val_size": 4, "max_predictions": 0})
    assert files.read_json(scored.eval_results)["base"]["pair_accuracy"] == 0.5


@pytest.mark.parametrize("split", SPLITS)
def test_dpo_with_smoothing_and_an_sft_term_however_a_step_is_split(staged, split):
    run, _ = check(*staged("dpo", **SGD, **SPLITS[split], dpo_label_smoothing=0.2, pref_ftx=0.3))
    assert files.read_json(run.train_results)["share_prefixes"] == (split in ("shared", "one_by_one"))
    assert logged(run, "pair_accuracy")[0] == 0.5  # the model still is its reference


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("split", SPLITS)
def test_kto_however_a_step_is_split(staged, split, device):
    weights = {"kto_chosen_weight": 1.5, "kto_rejected_weight": 0.5, "pref_ftx": 0.2}
    _, expected = check(
        *staged("kto", **SGD, **SPLITS[split], **weights, **(FULL if split == "padded" else {})), device
    )
    assert max(expected["kl"]) > 0.1


@pytest.mark.parametrize("stage", ["dpo", "kto"])
def test_another_reference_model(staged, other_model, stage):
    check(*staged(stage, **SGD, ref_model=str(other_model)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("split", SPLITS)
def test_reward_modelling_however_a_step_is_split(staged, split, device, tiny_model, tmp_path):
    # In the packed case the template's last token is the padding one, at which transformers reads no reward.
    tokenizer = tiny.make_tokenizer(
        tiny.CHATML.replace("<|im_end|>\n", "<|im_end|>") if split == "packed" else tiny.CHATML
    )
    classifier = plain_stages.load_classifier(tiny_model)
    classifier.config.pad_token_id = None if split == "padded" else tokenizer.eos_token_id
    classifier.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    method = FULL if split in ("packed", "one_by_one") else {}
    run, _ = check(*staged("rm", **SGD, **SPLITS[split], **method, model_name_or_path=str(tmp_path)), device)
    assert files.read_json(run.train_results)["layout"] == ("padded" if split == "padded" else "packed")


@pytest.mark.parametrize("device", DEVICES)
def test_pretraining_is_the_plain_loss_over_the_pieces(staged, tiny_model, device):
    settings, rows = staged("pt", **SGD, **FULL, cutoff_len=16, global_batch_size=99, max_steps=1, max_grad_norm=0)
    run = train_here("run", device, **settings)

    tokenizer, model = AutoTokenizer.from_pretrained(tiny_model), plain.load(tiny_model)
    documents = [tokenizer(row["text"] + tokenizer.eos_token)["input_ids"] for row in rows]
    pieces = [ids[start - 1 : start + 15] for ids in documents for start in range(1, len(ids), 15)]
    assert len(pieces) > 2 * len(documents)
    loss = model(**plain.pad([(ids, ids) for ids in pieces])).loss
    loss.backward()
    torch.optim.SGD(model.parameters(), 0.2).step()
    assert logged(run, "loss") + logged(run, "perplexity") == pytest.approx([loss.item(), loss.exp().item()], rel=1e-4)
    torch.testing.assert_close(plain.load(run.path).state_dict(), model.state_dict(), rtol=1e-4, atol=2e-5)
