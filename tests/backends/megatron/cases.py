"""What each of four processes does. Every case compares its own results with the plain twin's, in every rank."""

import copy
from contextlib import closing

import pytest
import torch
from megatron.core.pipeline_parallel import schedules
from megatron.core.tensor_parallel import reduce_from_tensor_model_parallel_region
from torch.testing import assert_close

from tests.backends.megatron import twin
from tuneboard.backends.interface import Loss, MicroBatchOutOfMemoryError
from tuneboard.backends.megatron import buffers
from tuneboard.backends.megatron.backend import Megatron
from tuneboard.backends.megatron.forward import forward, log_probs
from tuneboard.backends.megatron.memory import count_kinds, held_bytes
from tuneboard.backends.runner import Runner
from tuneboard.backends.weight_source import WeightSource
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import split_among_replicas
from tuneboard.model.adapters.stacking import reference_model
from tuneboard.model.hardware import DTYPES
from tuneboard.model.kernels import chunked_cross_entropy
from tuneboard.model.memory_budget import Budget
from tuneboard.model.scorer import scorer_for
from tuneboard.model.setup import Setup
from tuneboard.optim.groups import plan_groups

DENOMINATOR = 50
MICRO_BATCH = 24


def run_all(dist_context, cases):
    buffers.BUCKET_SIZE = 5000  # so that even these models have several
    torch.backends.cudnn.allow_tf32 = False  # or a GPU would round the patch embedding of a vision tower
    for name, (case, *arguments) in cases.items():
        try:
            globals()[case](dist_context, *arguments)
        except BaseException as error:
            error.add_note(f"in the case {name}")
            raise
    assert schedules.torch is torch, "the CPU shim outlived the back end"


def make_settings(tp=1, pp=1, cp=1, ep=1, **values):
    defaults = {"optim": "sgd", "momentum": 0.5, "learning_rate": 0.2, "compute_type": "fp32", "layout": "packed"}
    sizes = {"tensor_model_parallel_size": tp, "pipeline_model_parallel_size": pp, "context_parallel_size": cp}
    sizes |= {"expert_model_parallel_size": ep}
    return Settings(backend="megatron", finetuning_type="full", **sizes, **{**defaults, **values})


def start(dist_context, model, settings):
    """As in a run, only the main process has the weights."""
    on_meta = {id(p): torch.nn.Parameter(p.to("meta"), p.requires_grad) for p in model.parameters()}
    dtype, skeleton = DTYPES[settings.compute_type], copy.deepcopy(model, on_meta)
    tensors = (*model.named_parameters(), *model.named_buffers())
    weights = {name: tensor.detach().clone() for name, tensor in tensors if dist_context.is_main_process}
    budget = Budget(MICRO_BATCH, settings.gradient_checkpointing is True)
    scorer = scorer_for(skeleton, settings, dtype, dist_context.device)
    scorer.fast_layers.use(settings.layout == "packed")
    if budget.checkpointing:
        scorer.set_checkpointing()
    setup = Setup(scorer, settings.compute_type, settings.layout, budget)
    source = WeightSource(skeleton, weights, dtype, dist_context)
    return Runner(
        setup,
        Megatron(setup, source, plan_groups(skeleton, settings.learning_rate, settings), settings, dist_context),
        dist_context,
    )


def loss_on(name):
    def sums(outputs, batch):
        total = sum(map(twin.sequence_loss, batch.unpack_trained(outputs[name])))
        total = total + len(batch.sequences) * outputs.get("balance", 0)
        return torch.stack([total, total.new_tensor(len(batch.sequences))])

    return Loss((name,), sums)


LOSS = loss_on("logprobs")
NAN_GRADIENT = Loss(("logprobs",), lambda outputs, _: (0 * outputs["logprobs"]).sqrt().sum()[None])


def trains_like_the_twin(dist_context, config, values):
    settings = make_settings(**values)
    model = twin.make_model(settings, **config)
    rows = twin.rows_for(model)
    runner, groups = start(dist_context, model, settings), [(row,) for row in rows]
    used = [(name, parameter) for name, parameter in model.named_parameters() if "original_module" not in name]
    with closing(runner.backend) as backend:
        output = runner.setup.scorer.output

        def assert_same_outputs():
            computed = [outputs[output] for outputs in runner.compute_outputs(groups, (output,))]
            assert_close(computed, [twin.outputs_by_depth(model, row)[0] for row in rows], rtol=0, atol=2e-5)

        if "lora" in config and "modules_to_save" not in config["lora"]:
            with reference_model(runner.setup.scorer.model), model.disable_adapter():
                assert_same_outputs()
        assert_same_outputs()

        shares = split_among_replicas(groups, settings.layout, MICRO_BATCH, backend.replicas)
        balanced = [[row for (row,) in part] for share in shares for part in share if settings.moe_aux_loss_coef]
        log, optimizer = twin.train(model, rows, settings, 2, DENOMINATOR, balanced)
        for expected in log:
            result = runner.step(groups, loss_on(output), DENOMINATOR, 1.0)
            assert [result.loss, result.grad_norm] == pytest.approx(expected, rel=1e-5)
            assert result.applied and result.metric_sums == (len(rows),)
        for name, parameter in used:
            state = backend.optimizer_state(name) if parameter.requires_grad else {}
            found = {name: {"weight": backend.weight(name), **state}}
            expected = {name: {"weight": parameter, **optimizer.state[parameter]}}
            assert_close(found, expected, rtol=0, atol=2e-6, check_device=False)
        assert_holds_what_the_plan_says(dist_context, backend, model, settings)


def assert_holds_what_the_plan_says(dist_context, backend, model, settings):
    """The plan leaves out padding, and biases that stay zero. It takes all stages' layers to be alike."""
    masters = list(backend._shards.parameters())
    states = [state["momentum_buffer"] for state in backend._optimizer.state.values()]
    parameters = list(backend._stage.parameters())
    gradients = [parameter.main_grad for parameter in parameters if parameter.requires_grad]
    held = dist_context.gather(sum(tensor.nbytes for tensor in (*masters, *states, *parameters, *gradients)))
    if not settings.mtp_num_layers:
        assert max(held) == pytest.approx(
            held_bytes(count_kinds(model), settings, dist_context.size, 4).total, rel=0.03
        )


def forward_takes_any_shape(dist_context, values):
    """Left and right padding and jagged input, packed or not, with a per-token function that takes an argument."""
    settings = make_settings(**values)
    model = twin.make_model(settings, vocab_size=383)
    rows = twin.make_rows(383)
    ids, trained = ([torch.from_numpy(getattr(row, key)).long() for row in rows] for key in ("ids", "trained"))
    temperatures = [1 + torch.rand(len(row)) for row in rows]  # the same in every rank, since `make_model` set the seed

    def tempered(logits, labels, temperature):
        logits = logits / temperature[:, None]
        mass = reduce_from_tensor_model_parallel_region(logits.exp().sum(1))
        return {"log_mass": mass.log(), **log_probs(logits, labels)}

    def plain(number, depth):
        expected = {key: torch.zeros(len(ids[number])) for key in ("log_mass", "log_probs")}
        by_depth = twin.logits_by_depth(model, ids[number])
        for place in range(len(ids[number]) - depth - 1):
            target = place + depth + 1
            if trained[number][target]:
                logits = by_depth[depth][place] / temperatures[number][place]
                expected["log_mass"][place] = logits.logsumexp(0)
                expected["log_probs"][place] = logits.log_softmax(0)[ids[number][target]]
        return expected

    def shaped(parts, side):
        parts = [part.to(dist_context.device) for part in parts]
        if side == "jagged":
            return torch.nested.as_nested_tensor(parts, layout=torch.jagged)
        return torch.nn.utils.rnn.pad_sequence(parts, batch_first=True, padding_side=side)

    def dense(tensor):
        return tensor.values() if tensor.is_nested else tensor

    expected = [[plain(number, depth) for number in range(len(rows))] for depth in range(1 + settings.mtp_num_layers)]
    with closing(start(dist_context, model, settings).backend) as backend, pytest.MonkeyPatch.context() as patch:
        patch.setitem(chunked_cross_entropy.CHUNK_ELEMENTS, "default", 2000)
        for side, packed in [(side, packed) for side in ("left", "right", "jagged") for packed in (True, False)]:
            inputs = [shaped(parts, side) for parts in (ids, trained, temperatures)]
            before = [dense(tensor).clone() for tensor in inputs]
            mask = None if side == "jagged" else shaped([torch.ones_like(own) for own in ids], side)
            options = {"trained": inputs[1], "per_token": tempered, "arguments": {"temperature": inputs[2]}}
            results = forward(backend._stage.train(), inputs[0], mask, packed=packed, **options)
            for found, wanted in zip(results, expected, strict=True):
                for key, value in found.items():
                    assert value.is_nested == (side == "jagged")
                    assert_close(dense(value), dense(shaped([own[key] for own in wanted], side)), rtol=0, atol=2e-5)
            assert_close([dense(tensor) for tensor in inputs], before, rtol=0, atol=0)


def moves_between_grids(dist_context, config, first, second):
    """Adam's state is carried by name, a step that is not finite changes nothing, and offloading loses nothing."""
    settings = make_settings(**first, optim="adamw_torch", learning_rate=1e-3, adam_epsilon=1e-4)
    model = twin.make_model(settings, **config)
    groups = [(row,) for row in twin.rows_for(model)]

    def snapshot(backend):
        return {name: (backend.weight(name), backend.optimizer_state(name)) for name, _ in model.named_parameters()}

    runner = start(dist_context, model, settings)
    with closing(runner.backend) as backend:
        assert backend.optimizer_state("model.norm.weight") == {}
        start_again = backend.snapshot()
        trial = runner.step(groups, LOSS, DENOMINATOR, 1.0)
        runner.compute_logprobs(groups[:1])
        backend.start_over(start_again)
        assert runner.step(groups, LOSS, DENOMINATOR, 1.0).loss == pytest.approx(trial.loss, rel=1e-6)
        saved = snapshot(backend)
        assert not runner.step(groups, NAN_GRADIENT, DENOMINATOR, 1.0).applied
        with backend.offloaded_model(weights=True):
            pass
        assert_close(snapshot(backend), saved, rtol=0, atol=0)
        unbroken, expected = runner.step(groups[:1], LOSS, DENOMINATOR, 0.5), snapshot(backend)

    model.load_state_dict({name: weight for name, (weight, _) in saved.items()}, strict=False)
    runner = start(
        dist_context, model, make_settings(**second, optim="adamw_torch", learning_rate=1e-3, adam_epsilon=1e-4)
    )
    with closing(runner.backend) as backend:
        backend.load_optimizer_state({name: state for name, (_, state) in saved.items()})
        assert_close(snapshot(backend), saved, rtol=0, atol=0)
        assert runner.step(groups[:1], LOSS, DENOMINATOR, 0.5).loss == pytest.approx(unbroken.loss, rel=1e-5)
        assert_close(snapshot(backend), expected, rtol=0, atol=2e-6)


def keeps_fp32_masters(dist_context, config, values, ending):
    """Each update is far below what bf16 could add to a weight."""
    settings = make_settings(**values, compute_type="bf16", learning_rate=1e-4)
    model = twin.make_model(settings, **config)
    rows, name = twin.rows_for(model), next(name for name, _ in model.named_parameters() if name.endswith(ending))
    runner, before = start(dist_context, model, settings), model.get_parameter(name).detach().clone()
    with closing(runner.backend) as backend:
        result = runner.step([(row,) for row in rows], LOSS, DENOMINATOR, 1.0)
        log, _ = twin.train(model, rows, settings, 1, DENOMINATOR)
        assert [result.loss, result.grad_norm] == pytest.approx(log[0], rel=0.03)
        update, expected = backend.weight(name).cpu() - before, model.get_parameter(name) - before
        assert (update - expected).norm() < 0.1 * expected.norm()


def drops_out_alike_when_recomputed(dist_context, config, values):
    """A recomputed layer must draw the masks that it drew before, and evaluation none."""
    found = []
    for rate, recomputed in ((0.0, False), (0.5, False), (0.5, True)):
        settings = make_settings(**values, gradient_checkpointing=recomputed)
        model = twin.make_model(settings, lora={**config["lora"], "lora_dropout": rate})
        runner, groups = start(dist_context, model, settings), [(row,) for row in twin.rows_for(model)]
        with closing(runner.backend):
            evaluated = runner.compute_logprobs(groups[:1])[0].sum().item()
            result = runner.step(groups, LOSS, DENOMINATOR, 1.0)
            found.append([evaluated, result.loss, result.grad_norm])
    without, dropped, recomputed = found
    assert dropped == pytest.approx(recomputed, rel=1e-5)
    assert dropped[0] == pytest.approx(without[0]) and dropped[1] != pytest.approx(without[1], rel=1e-4)


def retries_a_step_that_ran_out_of_memory(dist_context, values):
    """Memory runs out in the last backward pass, when some buckets are already being reduced."""
    settings = make_settings(**values)
    model = twin.make_model(settings)
    rows = twin.rows_for(model)[:2]
    runner, groups = start(dist_context, model, settings), [(row,) for row in rows]

    def run_out(_gradient):
        raise torch.OutOfMemoryError

    with closing(runner.backend) as backend:
        for expected in twin.train(model, rows, settings, 2, DENOMINATOR)[0]:
            hook = backend._stage.embedding.word_embeddings.weight.register_hook(run_out)
            with hook, pytest.raises(MicroBatchOutOfMemoryError):
                runner.step(groups, LOSS, DENOMINATOR, 1.0)
            result = runner.step(groups, LOSS, DENOMINATOR, 1.0)
            assert [result.loss, result.grad_norm] == pytest.approx(expected, rel=1e-5)
