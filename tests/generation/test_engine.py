import itertools
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM, TopPLogitsWarper

from tests.support import architectures, tiny
from tests.support.generating import count_tokens, distributions, engine_for, generated, logprobs, related_prompts
from tests.support.running import DEVICES
from tests.support.trained_runs import END
from tuneboard.config.inference_options import Sampling
from tuneboard.generation import cached_attention
from tuneboard.generation.constraints import Constraints, json_rule
from tuneboard.generation.engine import BASE, Candidates, Completion, Generation, Request
from tuneboard.generation.sampling import sample
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard.model.kernels.fused_layers import FastLayers

TOKENIZER = tiny.make_tokenizer()


@pytest.fixture
def model(tiny_model):
    return AutoModelForCausalLM.from_pretrained(tiny_model).eval()


def varied_requests(count, seed=0):
    chance = random.Random(seed)
    options = [{"temperature": 0.5 * (n % 3), "top_p": chance.choice([0.8, 1]), "seed": n} for n in range(count)]
    samplings = [Sampling(max_new_tokens=chance.randint(1, 12), **each) for each in options]
    return list(map(Request, related_prompts(count, seed), samplings))


def cache_bytes(engine):
    cache = engine._scheduler.cache
    return sum(tensor.nbytes for tensor in cache.keys_and_values.tensors + cache.states.tensors)


def test_a_completion_ends_at_its_own_stop_token_or_limit(model):
    prompts = related_prompts(3)
    first, second, third = (generated(model, prompt, 6) for prompt in prompts)
    model.generation_config.repetition_penalty = 5.0
    own_stops = [(), (), [third[1]]]
    requests = [Request(p, Sampling(max_new_tokens=6), stop_ids=ids) for p, ids in zip(prompts, own_stops, strict=True)]
    assert engine_for(model, [second[2]]).complete(requests) == [
        Completion(first, "length"),
        Completion(second[:3], "stop"),
        Completion(third[:2], "stop"),
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_a_result_depends_only_on_its_request(model, device):
    engine, requests, streamed = engine_for(model.to(device)), varied_requests(12), []
    random_state = torch.get_rng_state()
    together = engine.complete(requests)
    assert together == [engine.stream(request, streamed.append, lambda: False) for request in requests]
    assert streamed == [token for completion in together for token in completion.text_ids]
    assert torch.equal(torch.get_rng_state(), random_state)

    with patch("tuneboard.generation.engine.Engine._needs_fallback", return_value=True):
        assert engine.complete(requests) == together
    unseeded = Request([5, 6], Sampling(max_new_tokens=8, temperature=2))
    assert len({tuple(completion.ids) for completion in engine.complete([unseeded] * 4)}) > 1


def test_log_probabilities_are_those_at_the_sampling_temperature(model):
    requests = [Request(r.prompt, r.sampling, top_logprobs=n % 4) for n, r in enumerate(varied_requests(8))]
    for request, completion in zip(requests, engine_for(model).complete(requests), strict=True):
        expected = distributions(model, request.prompt, completion.ids, request.sampling.temperature or 1)
        assert completion.logprobs == pytest.approx(expected[range(len(expected)), completion.ids].tolist(), abs=1e-4)
        for top, values, ids in zip(completion.top_logprobs, *expected.topk(request.top_logprobs), strict=True):
            assert dict(top) == pytest.approx(dict(zip(ids.tolist(), values.tolist(), strict=True)), abs=1e-4)


@pytest.mark.parametrize("top_p", [1.0, 0.7])
def test_tokens_are_drawn_from_the_distribution_that_transformers_draws_from(top_p):
    logits, draws = 2 * torch.randn(1, 23, generator=torch.Generator().manual_seed(0)), 10_000
    batch = [Generation(Request([1], Sampling(temperature=1.3, top_p=top_p, seed=seed)), []) for seed in range(draws)]
    counts = torch.tensor([token.id for token in sample(logits.expand(draws, -1), batch)]).bincount(minlength=23)
    expected = draws * TopPLogitsWarper(top_p)(None, logits / 1.3).softmax(-1)[0]
    assert torch.equal(counts > 0, expected > 0)
    assert ((counts - expected).abs() <= 4 * expected.sqrt()).all()


@pytest.mark.parametrize("family", ["llama", "gpt_oss", "qwen3_next"])
def test_no_limit_or_plan_changes_a_result_and_the_cache_stays_within_its_bound(family, tmp_path, monkeypatch):
    """Caches this small make sequences evict prefixes, give way to each other and start again."""
    model = architectures.load(family, architectures.save(tmp_path, family))
    sizes = engine_for(model)._forward.check()
    for seed in range(4):
        chance, requests = random.Random(seed), varied_requests(12, seed)
        questions = [Candidates(request.prompt, [[7], [7, 8, 9], request.prompt[:9]]) for request in requests[:3]]
        roomy = engine_for(model)
        expected, scores = roomy.complete(requests), roomy.score(questions)

        costs = [chance.choice(values) for values in ([0, 6, 64], [0, 10**6], [3, 128], [50, 2**16], [200, 2**21])]
        monkeypatch.setitem(cached_attention.COSTS, "cpu", cached_attention.Costs(*costs))
        bound = chance.randint(75, 110) * sizes.token_bytes + 9 * sizes.state_bytes
        bound = max(bound, 2 * 75 * sizes.token_bytes + 2 * sizes.state_bytes) if sizes.state_bytes else bound
        limits = {"max_batch_size": chance.randint(2, 8), "max_batch_tokens": chance.choice([5, 16, 200])}
        engine = engine_for(model, cache_bytes=bound, keep_cache=True, **limits)
        for _ in range(1 + seed % 2):
            found = engine.complete(requests)
            assert found == expected
            assert [each.logprobs for each in found] == [pytest.approx(each.logprobs, abs=1e-4) for each in expected]
        assert engine.score(questions) == [pytest.approx(row, abs=2e-4) for row in scores]
        assert 0 < cache_bytes(engine) <= bound
        engine.release()
        assert cache_bytes(engine) == 0


def test_a_long_queue_keeps_the_batch_full_while_the_cache_grows(model):
    chance = random.Random(0)
    limits = [chance.choice([8, 15, 40, 128]) for _ in range(128)]
    requests = [
        Request(ids, Sampling(max_new_tokens=n)) for ids, n in zip(related_prompts(128, 0, 140), limits, strict=True)
    ]
    engine, counts = engine_for(model, [0], keep_cache=True), count_tokens(model)
    completions = engine.complete(requests)
    assert len(counts) < sum(limits) / 64 + 128
    assert engine._scheduler.cache.slot_rows > 4097
    for request, completion in zip(requests, completions, strict=True):
        assert completion.logprobs == pytest.approx(logprobs(model, request.prompt, completion.ids), abs=1e-4)


def test_a_request_that_the_cache_cannot_hold_fails_alone(model):
    engine = engine_for(model, [0], cache_bytes=31 * engine_for(model)._forward.check().token_bytes)
    shapes = [(31, 1), (25, 20), (25, 6)]
    futures = [engine.submit(Request(list(range(3, 3 + n)), Sampling(max_new_tokens=limit))) for n, limit in shapes]
    for future in futures[:2]:
        with pytest.raises(InputError, match="needs 31 tokens of cache, and memory allows 30"):
            future.result()
    assert futures[2].result().finish_reason == "length"


def test_requests_join_and_leave_a_running_batch(model):
    endless, short = Request([5, 6], Sampling(max_new_tokens=10**6)), Request([7, 8, 9], Sampling(max_new_tokens=2))
    expected = generated(model, short.prompt, 2, [0]), generated(model, endless.prompt, 1, [0])
    engine, counts, futures, joined = engine_for(model, [0]), count_tokens(model), [], threading.Event()

    def on_token(_):
        if len(counts) == 2:
            futures.append(engine.submit(short))
            futures.append(engine.submit(short, lambda _: 1 / 0))
            futures.append(engine.submit(endless, lambda _: True))
            joined.set()

    first = engine.submit(endless, on_token)
    assert joined.wait(30) and futures[0].result().ids == expected[0]
    assert isinstance(futures[1].exception(), ZeroDivisionError)
    assert futures[2].result() == Completion(expected[1], "stopped")
    assert not first.done()
    first.cancel()
    assert first.result().finish_reason == "stopped"
    last = engine.submit(endless)
    engine.close()
    assert last.result(timeout=0).finish_reason == "stopped"


def test_many_threads_share_the_engine(model):
    engine, requests = engine_for(model, max_batch_size=5, keep_cache=True), varied_requests(24)
    expected = engine_for(model).complete(requests)

    def ask(number):
        if number % 5 == 0:
            engine.release()
        if number % 3 == 0:
            engine.submit(requests[number]).cancel()
        return engine.submit(requests[number]).result() if number % 2 else engine.complete([requests[number]])[0]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, range(len(requests)), timeout=60)) == expected
    engine.close()


def lora(seed, **options):
    torch.manual_seed(seed)
    return LoraConfig(r=4, init_lora_weights=False, **{"target_modules": "all-linear", **options})


def test_several_adapters_share_one_base_and_no_prefix(model):
    model = get_peft_model(model, lora(0))
    FastLayers(model).use(True)
    model.add_adapter("other", lora(1, target_modules=["v_proj"], modules_to_save=["lm_head"]))
    torch.nn.init.normal_(model.base_model.model.lm_head.modules_to_save["other"].weight)
    prompt, expected = related_prompts(1)[0], {}
    for name in ("other", "default"):
        model.set_adapter(name)
        expected[name] = generated(model.eval(), prompt, 6)
    with model.disable_adapter():
        expected[BASE] = generated(model, prompt, 6)
    assert len(set(map(tuple, expected.values()))) == 3
    trained = [name for name, parameter in model.named_parameters() if parameter.requires_grad]

    engine, names = engine_for(model, keep_cache=True), 2 * [BASE, "other", None, "default"]
    futures = [engine.submit(Request(prompt, Sampling(max_new_tokens=6), name)) for name in names]
    assert [future.result().ids for future in futures] == [expected[name or "default"] for name in names]
    with engine._adapters.using(BASE), engine._adapters.using(None):  # as when text runs between a picture's tokens
        assert generated(model, prompt, 6) == expected["default"]
    assert trained == [name for name, parameter in model.named_parameters() if parameter.requires_grad]
    with pytest.raises(InputError, match="no adapter named third"):
        engine.submit(Request(prompt, Sampling(), "third"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_call_reads_the_current_weights_and_changes_none(model, dtype):
    model = get_peft_model(model, lora(0)).eval()
    engine, prompt, found = engine_for(model, dtype=dtype), related_prompts(1)[0], []
    for _ in range(2):
        before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        (completion,) = engine.complete([Request(prompt, Sampling(max_new_tokens=5, temperature=1, seed=0))])
        tolerance = 1e-4 if dtype == torch.float32 else 0.15
        assert completion.logprobs == pytest.approx(logprobs(model, prompt, completion.ids), abs=tolerance)
        assert all(torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())
        assert cache_bytes(engine) == 0
        found.append(completion)
        for parameter in filter(lambda parameter: parameter.requires_grad, model.parameters()):
            parameter.data.neg_().mul_(2).abs_()  # through `data`, as sharded optimizers write, which no counter shows
    assert found[0] != found[1]


@pytest.mark.parametrize("falls_back", [False, True])
def test_a_step_that_runs_out_of_memory_is_made_smaller(model, falls_back):
    engine, requests = engine_for(model, on_notice=lambda _: None, can_pad=True), varied_requests(12)
    expected, calls, most = engine.complete(requests), itertools.count(), 130 if falls_back else 8
    engine._problem = Message("verbatim", text="test") if falls_back else None

    def between_layers(_, inputs):
        if inputs[0].shape[:2].numel() > most or (next(calls) == 60 and inputs[0].shape[:2].numel() > 1):
            raise torch.OutOfMemoryError

    model.model.layers[1].register_forward_pre_hook(between_layers)
    assert engine.complete(requests) == expected
    most = 0
    with pytest.raises(torch.OutOfMemoryError):
        engine.complete(requests)
    most = 10**6
    assert engine.complete(requests) == expected


def test_an_interrupted_call_leaves_nothing_behind(model):
    engine, requests = engine_for(model, keep_cache=True), varied_requests(6)
    expected = engine_for(model).complete(requests)

    def interrupt(*_):
        raise KeyboardInterrupt

    with model.model.layers[1].register_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
        engine.complete(requests)
    assert not engine._jobs()
    progress = []
    assert engine.complete(requests, progress.append) == expected
    assert progress == sorted(set(progress)) and (progress[0], progress[-1]) == (0, 6)


def test_bad_ids_and_damaged_weights_are_explained(model):
    engine = engine_for(model)
    for prompt in ([], [-1], [tiny.VOCAB_SIZE]):
        with pytest.raises(InputError, match="own tokenizer"):
            engine.complete([Request(prompt, Sampling())])
    model.lm_head.weight.data[7] = torch.nan
    with pytest.raises(ExplainedError, match="not finite"):
        engine.complete(varied_requests(3))
    with pytest.raises(ExplainedError, match="not finite"):
        engine.score([Candidates([5], [[6]])])


def test_the_work_for_the_device_does_not_grow_with_the_batch(model, monkeypatch):
    """On a GPU, each operator is a launch, and each value that the host reads is a wait."""
    monkeypatch.setitem(cached_attention.COSTS, "cpu", cached_attention.COSTS["default"])
    engine = engine_for(model, [0])

    def operators(count):
        names = []

        class Recording(TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                names.append(function.__name__)
                return function(*args, **(kwargs or {}))

        options = {"max_new_tokens": 3, "temperature": 1, "top_p": 0.9}
        with Recording():
            engine.complete([Request([3 + n] * (1 + n % 7), Sampling(seed=n, **options)) for n in range(count)])
        return names

    few, many = operators(3), operators(40)
    assert len(many) == len(few)
    assert not {"_local_scalar_dense.default", "nonzero.default"} & set(many)


def test_output_is_held_to_a_schema_a_grammar_or_a_pattern(model):
    constraints = Constraints(TOKENIZER, [END])
    fields = {"a": {"enum": ["x", 3]}, "é": {"type": "string", "maxLength": 3}}
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    kinds = [
        constraints.json(schema),
        constraints.lark(f'start: <[1]> "call" arguments\narguments: {json_rule(schema)}'),
        constraints.regex("[0-9]{3}"),
    ]
    samplings = [Sampling(temperature=n % 2, top_p=0.9, seed=n, max_new_tokens=500) for n in range(4)]
    requests = [Request([5, 6], sampling, constraint=kind) for kind in kinds for sampling in samplings]
    free = Request([5, 6], Sampling(max_new_tokens=5))
    *completions, unconstrained = engine_for(model).complete([*requests, free])
    assert {completion.finish_reason for completion in completions} == {"stop"}
    texts = [TOKENIZER.decode(completion.text_ids) for completion in completions]
    start = TOKENIZER.decode([1]) + "call"
    for value in [*map(json.loads, texts[:4]), *(json.loads(text[len(start) :]) for text in texts[4:8])]:
        assert list(value) == list(fields) and value["a"] in ("x", 3) and len(value["é"]) <= 3
    assert all(text.startswith(start) for text in texts[4:8])
    assert all(len(text) == 3 and text.isdigit() for text in texts[8:])
    assert unconstrained.ids == generated(model, free.prompt, 5)
    assert completions[0].logprobs == pytest.approx(logprobs(model, [5, 6], completions[0].ids), abs=1e-4)


def test_white_space_in_json_cannot_go_on_for_ever():
    matcher, (space,) = Constraints(TOKENIZER, [END]).json({"type": "object"}).start(), TOKENIZER(" ").input_ids
    matcher.consume(*TOKENIZER("{").input_ids)
    with pytest.raises(InputError):
        for _ in range(200):
            matcher.consume(space)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "colour"}, "colour"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"$ref": "#/nowhere"}, "nowhere"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "minimum"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused_with_the_reason(schema, reason):
    with pytest.raises(InputError, match=f"cannot be enforced.*{reason}"):
        Constraints(TOKENIZER, [END]).json(schema)
