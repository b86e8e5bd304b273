"""The built-in rewards, the way a user's function is called, and what is refused before anything loads."""

import json
import math
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.objectives import plain_stages
from tests.support import online, tiny
from tests.support.endpoint import scripted_endpoint
from tests.support.running import flags, recorded, train_here
from tuneboard.cli import main
from tuneboard.compat.settings import to_settings
from tuneboard.config.resolve import resolve
from tuneboard.config.rewards import BUILT_IN, find_reward_functions
from tuneboard.data.prepare import prepare_data
from tuneboard.generation.engine import Completion
from tuneboard.jobs.submit import check_submission
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for
from tuneboard.objectives.grpo import group_advantages
from tuneboard.objectives.rewards import Rewards
from tuneboard.objectives.rollouts import Rollout
from tuneboard.preflight.report import run_preflight
from tuneboard.runs import rollouts, store
from tuneboard.runs.progress import Reporter
from tuneboard.runs.reward_trial import RewardTrial, request_file
from tuneboard.training.reward_trial import run_trial
from tuneboard_locales import texts

QUESTION = [{"role": "user", "content": "red?"}]


@pytest.fixture
def score(grpo, home):
    """Return a function that gives the rewards of these completions of one row."""

    def scores(row, completions, **values):
        tiny.write_rows(home / "data" / "prompts.jsonl", [row])
        settings = resolve(to_settings({**grpo, "reward_funcs": None, "compute_type": "fp32", **values}))
        data = prepare_data(settings, objective_for(settings).encode)
        made = []
        for text in completions:
            ids = data.renderer.tokenizer(text).input_ids
            completion = Completion(ids, "length") if text.endswith("…") else Completion([*ids, 2], "stop")
            made.append(Rollout(data.train.record(0), data.train.group(0)[0], completion, text))
        with closing(Rewards(settings, data.renderer, torch.device("cpu"), Reporter(recorded("run")))) as rewards:
            rewards.load()
            return [None if math.isnan(total) else total for total in rewards.score(made).totals]

    return scores


def test_the_built_in_checks(score):
    row = {"question": "red?", "answer": "0.5"}
    answers = ["0.5", "<think>3</think> 0.5", "So it is $\\frac{1}{2}$.", "5", "<think>0.5"]
    assert score(row, answers, reward_funcs="exact_match") == [1, 1, 0, 0, 0]
    assert score(row, answers, reward_funcs="math") == [1, 1, 1, 0, 0]
    assert score(row, answers, reward_funcs="reasoning_format") == [0, 1, 0, 0, 0]
    assert score(row, answers, reward_funcs="regex", reward_pattern=r"^\d") == [1, 0, 0, 1, 0]
    assert score(row, answers, reward_funcs="exact_match,math", reward_weights="2,-0.5") == [1.5, 1.5, -0.5, 0, 0]
    assert score({"prompt": "red?"}, ["0.5"], reward_funcs="exact_match") == [None]
    assert score(row, ["12", "1234", "1…"], reward_funcs="length", reward_length=2) == [1, 0.5, 0]
    values = ['{"a": 1}', '{"a": "1"}', "7", "{"]
    assert score(row, values, reward_funcs="json_schema") == [1, 1, 0, 0]
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    assert score(row, values, reward_funcs="json_schema", reward_schema=schema) == [1, 0, 0, 0]
    assert {f"reward.{name}.{part}" for name in BUILT_IN for part in ("label", "help")} <= set(texts("en"))


def test_the_right_tool_call(score):
    function = {"name": "look", "arguments": {"at": "cat"}}
    tool = {"type": "function", "function": {"name": "look", "parameters": {"properties": {"at": {"type": "string"}}}}}
    answer = {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]}
    calls = [function, {**function, "arguments": {"at": "dog"}}]
    written = [f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in calls]
    row = {"messages": [*QUESTION, answer], "tools": [tool]}
    assert score(row, [*written, "cat", written[0][:-20]], reward_funcs="tool_call") == [1, 0, 0, 0]


def test_a_judge_grades_by_the_criteria(score, tiny_model, no_outside_host):
    def reply(request):
        asked = request["messages"][0]["content"]
        return "Hm." if "dog" in asked else f"Grade: {8 if 'cat' in asked and 'Be brief.' in asked else 1}"

    row, judge = {"prompt": "red?"}, {"reward_funcs": "judge", "judge_rubric": "Be brief."}
    with scripted_endpoint(reply) as (url, _):
        assert score(row, ["cat", "bird", "dog"], **judge, judge_model=url) == [0.8, 0.1, None]
    assert score(row, ["cat"], **judge, judge_model=str(tiny_model)) == [None]  # a random model gives no grade


def test_a_reward_model_is_a_run_or_adapters_and_never_a_language_model(score, grpo, home):
    tiny.write_rows(home / "data" / "pairs.jsonl", plain_stages.pairs(6))
    train_here("rm", **{**grpo, "stage": "rm", "dataset": "pairs.jsonl"})
    row, base = {"prompt": "red?"}, grpo["model_name_or_path"]
    by_run = score(row, ["cat", "dog", ""], reward_model="saves/rm")
    assert len(set(by_run) - {None}) == 3
    assert score(row, ["cat", "dog", ""], reward_model=base, reward_model_adapters="saves/rm") == by_run
    with pytest.raises(InputError, match="is a language model"):
        score(row, ["cat"], reward_model=base)


@pytest.mark.parametrize("prompt", ["red?", QUESTION], ids=["text", "messages"])
def test_a_function_gets_what_trl_would_give_it(score, home, prompt):
    (home / "own.py").write_text(
        "import json, pathlib\n"
        "async def spy(trainer_state, log_metric, log_extra, **kwargs):\n"
        "    pathlib.Path(__file__).with_name('seen.json').write_text(json.dumps(kwargs))\n"
        "    return [trainer_state.global_step, True]\n"
    )
    others = {"solution": "x = 4", "answer": 4, "ground_truth": "four", "numbers": [1, 3]}
    assert score({"prompt": prompt, **others}, ["1", "2"], reward_funcs="own.py:spy") == [0, 1]
    seen = json.loads((home / "seen.json").read_text())
    assert [ids[-1] for ids in seen.pop("completion_ids")] == [2, 2]
    completions = [text if prompt == "red?" else [{"role": "assistant", "content": text}] for text in "12"]
    assert seen == {"prompts": [prompt] * 2, "completions": completions, **{k: [v] * 2 for k, v in others.items()}}


def test_trls_own_rewards_run_unchanged(score, home):
    (home / "own.py").write_text("from trl.rewards import accuracy_reward, think_format_reward\n")
    row, answers = (
        {"prompt": QUESTION, "solution": r"\frac{1}{3}"},
        [r"<think>a</think>\boxed{\frac{1}{3}}", r"\boxed{2}"],
    )
    both = {"reward_funcs": "own.py:accuracy_reward,own.py:think_format_reward", "reward_weights": "1,10"}
    assert score(row, answers, **both) == [11, 0]


def test_functions_are_found_without_running_their_file(home):
    (home / "rewards").mkdir()
    source = "raise SystemExit\ndef good(completions, **kwargs): ...\ndef helper(x): ...\ndef _own(completions): ...\n"
    (home / "rewards" / "mine.py").write_text(source)
    (home / "broken.py").write_text("def (")
    assert find_reward_functions() == ["rewards/mine.py:good"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"reward_funcs": None}, "needs a reward"),
        ({"reward_funcs": "maths"}, "maths, which is no reward"),
        ({"reward_funcs": "rewards.py:odd"}, "has no function odd"),
        ({"reward_funcs": "gone.py:even"}, "gone.py"),
        ({"reward_funcs": "saves/copied/code.py:even"}, "lies in a run's folder"),
        ({"reward_funcs": "math,math"}, "twice"),
        ({"reward_weights": "1,2"}, "2 numbers for 1 rewards"),
        ({"reward_funcs": "regex"}, "works only with reward_pattern"),
        ({"reward_funcs": "regex", "reward_pattern": "("}, "reward_pattern cannot be read"),
        ({"reward_length": 3}, "works only with reward_funcs: length"),
        ({"ref_model": "other"}, "beta > 0"),
        ({"temperature": 0}, "drawn at random"),
        ({"do_sample": False}, "do_sample: false"),
        ({"num_generations": 1}, "num_generations"),
        ({"global_batch_size": None, "packing": True}, "packing"),
        ({"backend": "megatron", "finetuning_type": "full"}, "stage: grpo"),
        ({"stage": "distill"}, "teacher_model"),
        ({"stage": "distill", "teacher_model": "gone"}, "no run called gone"),
        ({"stage": "distill", "teacher_model": "org/model", "beta": 2}, "beta ≤ 1"),
    ],
)
def test_what_cannot_work_is_refused_at_submission(grpo, values, said):
    (recorded("copied").path / "code.py").write_text(online.REWARDS)
    with pytest.raises(InputError, match=said):
        check_submission(to_settings({**grpo, **values}))


def test_the_preflight_takes_prompts_alone_and_counts_their_completions(grpo):
    def report(**values):
        return run_preflight(to_settings({**grpo, "max_steps": -1, "num_train_epochs": 1, **values})).report

    found = report(num_iterations=2, val_size=3)
    assert (found.rows_kept, found.held_out_rows, found.total_steps) == (12, 3, 6)
    assert not any("task" in warning.text() for warning in found.warnings)
    assert report(max_new_tokens=400).memory_bytes > report().memory_bytes
    with pytest.raises(InputError, match="the rows have none"):
        report(reward_funcs="math")


def test_a_trial_warns_of_equal_rewards_cut_off_completions_and_answers_that_score_badly(grpo, home):
    tiny.write_rows(home / "data" / "prompts.jsonl", [{**row, "answer": "7"} for row in online.prompts(5)])

    def warnings(**values):
        run = recorded(str(len(values)), **{**grpo, **values})
        request_file(run).write_text('{"prompts": 3}')
        run_trial(run, Reporter(run))
        trial = RewardTrial.read(run)
        assert [len(prompt.completions) for prompt in trial.prompts] == [4] * 3
        return [warning.key.removeprefix("trial.") for warning in trial.warnings]

    assert warnings(reward_funcs="length", reward_length=2, max_new_tokens=40) == []
    assert warnings(reward_funcs="exact_match", max_new_tokens=1) == ["all_equal", "cut_off"]
    assert warnings(reward_funcs="regex", reward_pattern="[a-z]", max_new_tokens=40, seed=1) == ["bad_answers"]


@pytest.mark.usefixtures("warm_start")
def test_the_reward_command_shows_each_completion_with_each_reward_and_leaves_no_run(grpo, capsys):
    assert (
        main(["reward", "--prompts", "2", *flags({**grpo, "reward_funcs": "rewards.py:even,rewards.py:constant"})]) == 0
    )
    printed = capsys.readouterr().out
    assert printed.count("of prompts.jsonl: ") == 2 and printed.count(", constant 0.10)") == 8
    assert store.all_runs() == []


def test_llamafactorys_ppo_keys_keep_their_defaults():
    given = {"stage": "ppo", "do_train": True, "reward_model": "saves/rm", "reward_model_type": "lora", "top_k": 0}
    settings = resolve(to_settings({**given, "top_p": 0.9}))
    assert (settings.temperature, settings.top_p, settings.max_new_tokens) == (0.95, 0.9, 1024)
    assert settings.reward_names == ("reward_model",) and settings.uses_reference


@given(st.lists(st.lists(st.sampled_from([0.1, 0.7, -3.0, math.nan]), min_size=3, max_size=3), min_size=1, max_size=4))
def test_advantages_are_finite_centred_and_zero_without_signal(rewards):
    for scale in ("group", "batch", "none"):
        for row, found in zip(rewards, group_advantages(np.array(rewards), scale), strict=True):
            assert abs(found.sum()) < 1e-9 and not found[np.isnan(row)].any()
            assert found.any() == (len({value for value in row if not math.isnan(value)}) > 1)


@given(st.lists(st.integers(1, 6), max_size=12).map(sorted), st.integers(0, 7), st.sampled_from(["", '{"step": 9']))
def test_a_step_is_found_in_the_rollouts_by_bisection(tmp_path_factory, steps, wanted, unfinished):
    path = tmp_path_factory.mktemp("run") / "rollouts.jsonl"
    common = {"group": 0, "file": "f", "row": 1, "prompt": "p\n", "answer": None}
    lines = [{"step": step, **common, "reward": at, "completion_ids": [1] * at} for at, step in enumerate(steps)]
    rollouts.append(path, lines)
    path.write_text(path.read_text() + unfinished)
    found = [line["tokens"] for prompt in rollouts.read_step(path, wanted) for line in prompt.completions]
    assert found == [at for at, step in enumerate(steps) if step == wanted][::-1]
    assert rollouts.last_step(path) == max(steps, default=None)
    assert rollouts.last_step(path, wanted) == max((step for step in steps if step <= wanted), default=None)
    rollouts.rewind(path, wanted)
    assert list(map(json.loads, path.read_text().splitlines())) == [line for line in lines if line["step"] <= wanted]
