import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.data.plan import StepPlan

lengths = st.lists(st.integers(2, 60), min_size=1, max_size=40).map(np.array)
step_sizes = st.one_of(
    st.fixed_dictionaries({"global_batch_size": st.integers(1, 12)}),
    st.fixed_dictionaries({"tokens_per_step": st.integers(1, 200)}),
)


def plan_of(lengths, after=0, **settings):
    return [step.examples.tolist() for step in StepPlan(lengths, resolve(Settings(**settings))).steps(after)]


@given(lengths, step_sizes, st.integers(1, 3))
def test_each_epoch_holds_every_example_once(lengths, size, epochs):
    order = np.concatenate(plan_of(lengths, **size, num_train_epochs=epochs)).reshape(epochs, len(lengths))
    assert (np.sort(order) == np.arange(len(lengths))).all()


@given(lengths, st.integers(1, 12), st.sampled_from([0.1, 0.5, 1, 1.5, 2.25]))
def test_step_count_is_that_of_transformers(lengths, size, epochs):
    steps = plan_of(lengths, global_batch_size=size, num_train_epochs=epochs)
    assert len(steps) == math.ceil(round(epochs * math.ceil(len(lengths) / size), 6))
    assert {len(step) for step in steps} <= {size, len(lengths) % size}


@given(lengths, st.integers(1, 200))
def test_steps_by_tokens_are_full_but_not_over(lengths, budget):
    steps = plan_of(lengths, tokens_per_step=budget, num_train_epochs=1)
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        assert lengths[step].sum() <= budget or len(step) == 1
        assert following is None or lengths[step].sum() + lengths[following[0]] > budget


@given(lengths, step_sizes, st.integers(0, 20))
def test_neither_execution_nor_an_interruption_changes_the_plan(lengths, size, done):
    other_execution = {"layout": "padded", "micro_batch_tokens": 7, "gradient_checkpointing": True}
    assert (
        plan_of(lengths, done, **size, **other_execution, max_steps=20) == plan_of(lengths, **size, max_steps=20)[done:]
    )


def test_the_order_is_fixed_for_good_by_the_seed():
    """Stored runs resume into this order."""
    eight = np.full(8, 5)
    assert plan_of(eight, max_steps=2) == [[4, 3, 7, 6, 0, 1, 5, 2], [1, 2, 5, 6, 0, 3, 4, 7]]
    assert plan_of(eight, max_steps=2, seed=1) != plan_of(eight, max_steps=2)
    assert plan_of(eight, max_steps=1, disable_shuffling=True) == [list(range(8))]
