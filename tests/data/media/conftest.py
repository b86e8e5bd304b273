from functools import cache

import pytest

from tests.support import audio, tiny, vision
from tuneboard.compat.settings import to_settings
from tuneboard.data.prepare import prepare_data
from tuneboard.objectives import objective_for


@pytest.fixture(scope="session")
def model_of(tmp_path_factory):
    def save(family):
        saver = audio.save_audio_model if family in audio.FAMILIES else vision.save_vision_model
        return saver(tmp_path_factory.mktemp("models") / family, family)

    return cache(save)


@pytest.fixture
def seeing_job(home, model_of):
    def settings(family, **more):
        if family in audio.FAMILIES:
            audio.write_dataset(home / "data", long_clips=family != "qwen2_audio")
        else:
            vision.write_dataset(home / "data", videos=family in vision.QWENS)
        own = {"model_name_or_path": str(model_of(family)), "dataset": "seen.jsonl", "global_batch_size": 8}
        return {**own, "max_steps": 2, "learning_rate": 1e-2, "max_new_tokens": 5, **more}

    return settings


@pytest.fixture
def prepare(home, seeing_job):
    jobs = {}

    def prepared(rows=None, family="qwen3_vl", **values):
        jobs[family] = jobs.get(family) or seeing_job(family)
        if rows:
            values["dataset"] = tiny.write_rows(home / "data" / "own.jsonl", rows).name
        settings = to_settings({**jobs[family], **values})
        return prepare_data(settings, objective_for(settings).encode)

    return prepared
