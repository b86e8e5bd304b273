"""The processes of a sharded model decode different requests, and end at different times."""

from unittest.mock import patch

import pytest
import torch

from tests.backends.test_sharded_models import SHARDED
from tests.support import vision
from tests.support.generating import related_prompts
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged
from tuneboard.config.inference_options import Sampling
from tuneboard.data.tokens import Prompt
from tuneboard.generation.engine import Engine, Request
from tuneboard.model.loading import unwrap
from tuneboard.model.vision import VisionInputs
from tuneboard.training import validation


def compare_shares(setup, renderer, *_):
    """Stand in for validation's scores. Whatever its share, a process must get what all get from the same requests."""
    image = VisionInputs(unwrap(setup.scorer.model)).blank_image(4)
    prompts = [*related_prompts(4), Prompt([5, *image.ids.tolist(), 6], image.pictures)]
    limits = [2, 9, 1, 5, 3]
    requests = [
        Request(prompt, Sampling(max_new_tokens=limit, temperature=1, seed=limit))
        for prompt, limit in zip(prompts, limits, strict=True)
    ]
    engine = Engine.from_setup(setup, renderer.stop_ids, max_batch_size=2, on_notice=lambda _: None)
    assert engine._problem is None
    expected = engine.complete(requests)
    for shares in (([0], [1, 2, 3]), ([1, 3], []), ([0, 1], [4]), ([4, 2], [])):
        own = shares[torch.distributed.get_rank()]
        assert engine.complete([requests[index] for index in own]) == [expected[index] for index in own]
    return {"compared": 1.0}


def comparing(_):
    return patch.object(validation, "score_answers", compare_shares)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", SHARDED)
def test_each_process_completes_its_own_requests(job, tmp_path, backend, device):
    job.update(model_name_or_path=str(vision.save_vision_model(tmp_path, "qwen3_5")))
    job.update(max_steps=1, val_size=2, predict_with_generate=True)
    run = train_together("run", device, within=comparing, **job, **SHARDED[backend])
    assert logged(run, "eval_compared") == [1.0]
