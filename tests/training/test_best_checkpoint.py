import math

from tests.support.passes import in_training_passes
from tests.support.running import logged, train_here
from tuneboard import files
from tuneboard.training import loop


def test_the_best_model_is_kept_even_if_its_step_was_skipped(job, monkeypatch):
    def poison_second(number, _, output):
        if number == 2:
            output.register_hook(lambda gradient: gradient * math.nan)

    losses = iter([1.0, 2.0])
    monkeypatch.setattr(loop, "validate", lambda *_: {"eval_loss": next(losses)})
    job.update(max_steps=3, val_size=2, eval_steps=2, load_best_model_at_end=True)
    with in_training_passes(poison_second):
        run = train_here("run", **job)
    assert logged(run, "grad_norm")[1] is None
    assert files.read_json(run.train_results)["saved_step"] == 2
