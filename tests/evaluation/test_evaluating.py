import csv
import json
import shutil
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tests.support import tiny
from tests.support.running import notices, process_tree, survivors, tuneboard, wait_until
from tuneboard import files
from tuneboard.cli import main
from tuneboard.jobs.summary import jobs_on
from tuneboard.launch import control
from tuneboard.messages import InputError
from tuneboard.runs import store
from tuneboard.runs.progress import Progress
from tuneboard.runs.results import predictions_file, read_page, read_predictions, report_lines, write_csv
from tuneboard.runs.run import Run


def column(run, key):
    return [row[key] for row in read_predictions(run.predictions)]


def letter_tokenizer():
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    vocabulary = {name: n for n, name in enumerate([*special, *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    letters = Tokenizer(models.BPE(vocabulary, []))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    letters.add_special_tokens(special)
    return PreTrainedTokenizerFast(tokenizer_object=letters, chat_template=tiny.CHATML, eos_token="<|im_end|>")


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_run_alone_repeats_its_own_scores(method, train, evaluate):
    trained = train(finetuning_type=method, default_system="a bird", template="plain", seed=7, max_predictions=10)
    run, scores = evaluate("run")
    own = files.read_json(trained.eval_results)
    assert run.predictions.read_text() == trained.predictions.read_text()
    assert all(scores[key] == own[key] for key in ("base", "tuned", "differences"))
    assert scores["base"] != scores["tuned"] and scores["trained_rows"] == {"tuned": 0}
    assert (scores["scored_on"], scores["rows_left_out"]) == ("unseen", 0)
    report = "\n".join(report_lines(scores))
    assert "Scores on 12 rows of chats.jsonl" in report and "BLEU (13a)" in report and "95% interval" in report


def test_checkpoints_adapters_and_plain_models(home, job, train, evaluate, tmp_path):
    trained = train(save_steps=1)
    own = files.read_json(trained.eval_results)
    assert evaluate(trained.path / "checkpoint-3")[1]["tuned"] == own["tuned"]
    early = evaluate(trained.path / "checkpoint-1")[1]
    assert early["base"] == own["base"] and early["tuned"] != own["tuned"]
    _, versus = evaluate("run", against=str(trained.path / "checkpoint-1"))
    assert (versus["base"], versus["tuned"]) == (early["tuned"], own["tuned"])

    rows = {"dataset": job["dataset"], "val_size": 12, "max_new_tokens": 6}
    run, plain = evaluate(model_name_or_path=job["model_name_or_path"], learning_rate=1, **rows)
    assert plain["tuned"] == own["base"] and "base" not in plain and set(column(run, "base_predict")) == {None}
    assert "no effect on an evaluation: learning_rate" in notices(run)
    assert "Difference" not in "".join(report_lines(plain))
    adapter = shutil.copytree(trained.path, tmp_path / "adapter", ignore=shutil.ignore_patterns("state.json"))
    for scores in (
        evaluate(adapter, **rows)[1],
        evaluate(model_name_or_path=job["model_name_or_path"], adapter_name_or_path=str(adapter), **rows)[1],
    ):
        assert (scores["base"], scores["tuned"]) == (own["base"], own["tuned"])


def test_trained_rows_are_left_out_and_a_second_dataset_shows_forgetting(home, train, evaluate):
    rows = [{"a": f"cat {n}", "b": f"red {n}"} for n in range(12)]
    tiny.write_rows(home / "data" / "own.jsonl", rows)
    (home / "data" / "copy.csv").write_text("a,b\ncat 1,red 1\ncat 2,red 2\ncat 99,red 99\n")
    train(dataset="own.jsonl", columns="{prompt: a, response: b}", val_size=0, max_samples=10)
    run, scores = evaluate("run", eval_dataset="copy.csv", forgetting_dataset="chats.jsonl")
    assert (scores["rows_left_out"], column(run, "question")) == (2, ["cat 99"])
    assert scores["differences"]["loss"]["verdict"] == "unclear"
    direct, expected = evaluate("run", dataset="chats.jsonl")
    assert all(scores["forgetting"][key] == expected[key] for key in ("base", "tuned", "differences"))
    assert expected["tuned"]["rows"] == 22
    assert predictions_file(run, forgetting=True).read_text() == direct.predictions.read_text()


def test_runs_with_different_tokenizers_each_answer_through_their_own(train, evaluate, tmp_path):
    letters = tiny.save_model(tmp_path / "letters", tokenizer=letter_tokenizer())
    first, second = train("first"), train("second", model_name_or_path=str(letters), default_system="a bird")
    run, scores = evaluate("first", against="second")
    assert (column(run, "predict"), column(run, "base_predict")) == (
        column(first, "predict"),
        column(second, "predict"),
    )
    assert scores["base"]["chrf"] == files.read_json(second.eval_results)["tuned"]["chrf"]
    assert "loss" in scores["tuned"] and not {"loss", "perplexity", "token_accuracy"} & set(scores["base"])
    assert "second and first turn the answers of chats.jsonl into different tokens" in notices(run)

    short = tiny.save_model(tmp_path / "short", tokenizer=letter_tokenizer(), max_position_embeddings=32)
    with pytest.raises(InputError, match=r"short cannot be compared on row \d+ of .*chats.jsonl"):
        evaluate("first", against=str(short))


def test_bad_requests_are_refused_before_anything_is_queued(home, job, train, capsys):
    trained = train()
    train("unsplit", val_size=0, max_steps=1)
    before = trained.eval_results.read_text()
    for words, cause in (
        ([], "Nothing is chosen"),
        (["nobody"], "no run called nobody"),
        (["saves/nobody"], "no run called saves/nobody"),
        (["unsplit"], "has no held-out rows"),
        ([job["model_name_or_path"]], "has no held-out rows"),
        (["run", "eval_dataset=absent"], "no dataset called absent"),
        (["run", "--forgetting_dataset", "absent"], "no dataset called absent"),
        (["run", "--against", "nobody"], "no run called nobody"),
        (["run", "temperature=nan"], "temperature cannot be nan"),
        (["run", "top_p=0"], "top_p cannot be 0"),
        (["run", "max_new_token=3"], "Did you mean max_new_tokens"),
        (["run", "adapter_name_or_path=saves/unsplit"], "brings its own weights"),
        (["run", "output_dir=saves/run", "overwrite_output_dir=true"], "never replaces"),
        (["run", "output_dir=saves/unsplit", "overwrite_output_dir=true"], "never replaces"),
        (["run", "output_dir=data"], "is not empty"),
    ):
        assert main(["eval", *words]) == 2
        assert cause in capsys.readouterr().err
    assert main(["train", "against=run"]) == 2
    assert len(store.all_runs()) == 2 and trained.eval_results.read_text() == before


@pytest.mark.usefixtures("warm_start")
def test_the_command_scores_in_a_folder_of_its_own_and_can_be_aborted(home, job, train, tmp_path):
    trained = train()
    before = {path: path.stat().st_mtime_ns for path in trained.path.rglob("*")}
    assert [job.run for job in jobs_on("run", "eval")] == [trained]
    done = tuneboard("eval", "run", output_dir=tmp_path / "scores")
    assert "Exact match" in done.stdout and str(tmp_path / "scores") in done.stdout
    assert Run(tmp_path / "scores").predictions.read_text() == trained.predictions.read_text()
    assert before == {path: path.stat().st_mtime_ns for path in trained.path.rglob("*")}
    assert [job.run for job in jobs_on("run", "eval")] == [Run(tmp_path / "scores"), trained]
    assert "not a training run" in tuneboard("eval", tmp_path / "scores", expect=2).stderr

    tiny.write_rows(home / "data" / "many.jsonl", tiny.chats(300))
    slowly = {"dataset": "many.jsonl", "per_device_eval_batch_size": 1, "max_new_tokens": 400}
    run = Run(Path(tuneboard("eval", "--detach", "run", **slowly).stdout.strip()))
    assert store.is_in_saves(run.path)
    wait_until(lambda: Progress.read(run).phase == "scoring" or Progress.read(run).outcome)
    processes = process_tree(run)
    assert control.abort(run).status == "aborted"
    assert not survivors(processes) and not run.eval_results.exists()


def test_answers_are_paged_and_downloaded_as_text(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n =1", "＝1"]
    rows = [{"row": n, "predict": text, "change": "improved"} for n, text in enumerate([*formulas, 'a,"b"\n茶'])]
    path = tmp_path / "answers.jsonl"
    path.write_text("".join(json.dumps(r) + "\n" for r in [{"change": "same"}, *rows]))
    assert read_page(path, "improved", 2, 3) == (rows[2:5], 8)
    assert read_page(path, "regressed", 0, 3) == ([], 0)
    with write_csv(path, "improved", tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["predict"] for row in csv.DictReader(file)] == [*(f"'{text}" for text in formulas), 'a,"b"\n茶']


def test_a_tiny_top_p_makes_sampling_greedy(train, evaluate):
    run = train()

    def answers(**values):
        return evaluate(run.path, against="none", **values)[0].predictions.read_text()

    assert answers(temperature=2, top_p=1e-6) == answers() != answers(temperature=2)
