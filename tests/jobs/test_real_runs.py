"""Real training processes, killed and starved."""

import random
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from tests.support.running import logged, process_tree, survivors, train_here, wait_until
from tuneboard.checkpoint.store import open_checkpoint
from tuneboard.compat.settings import to_settings
from tuneboard.jobs import submit
from tuneboard.launch import control
from tuneboard.runs import logs


@pytest.mark.timeout(1200)
@pytest.mark.usefixtures("warm_start")
def test_a_run_killed_at_random_points_ends_on_the_unbroken_runs_weights(job):
    kills, steps = 20, 500
    job.update(max_steps=steps, save_steps=4, save_total_limit=2, lora_dropout=0.2, devices="cpu", compute_type="fp32")
    chance = random.Random(0)
    run = submit.submit(to_settings(job))
    draft = run.path / ".checkpoint.draft"
    killed_while_saving = 0
    for kill in range(kills):
        target = max((line["current_steps"] for line in logs.read_lines(run.step_log)), default=0) + chance.randint(
            1, 9
        )
        wait_until(lambda step=target: f"step {step}/" in run.output_log.read_text())
        tree = process_tree(run)
        if kill % 3 == 0:
            freeze_in_a_save(tree[1], run, files_written=chance.randint(1, 5))
            killed_while_saving += draft.exists()
        else:
            time.sleep(chance.random() * 0.05)
        for process in chance.choice([tree[1:], tree[::-1]]):
            process.kill()
        wait_until(lambda tree=tree: not survivors(tree))
        assert run.state().status == "interrupted"
        assert all(map(open_checkpoint, run.checkpoints().values()))
        run.output_log.write_text("")
        submit.resume(run)

    assert control.wait(run).status == "finished"
    assert killed_while_saving >= kills // 3
    unbroken = train_here("unbroken", **{**job, "save_steps": steps})
    ours, theirs = (load_file(each.path / "adapter_model.safetensors") for each in (run, unbroken))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert logged(run, "loss") == logged(unbroken, "loss")


def freeze_in_a_save(worker, run, files_written):
    earlier = max(run.checkpoints(), default=0)
    while True:
        worker.suspend()
        wait_until(lambda: worker.status() == "stopped")
        fresh = max(run.checkpoints(), default=0) > earlier  # so that the draft is not a dead worker's
        if fresh and len(list(run.path.glob(".checkpoint.draft/*"))) >= files_written:
            return
        worker.resume()
        time.sleep(0.001)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=900k", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.usefixtures("warm_start")
def test_a_full_disk_is_named_and_leaves_the_last_checkpoint_whole(job, small_disk):
    run = submit.submit(to_settings({**job, "output_dir": str(small_disk / "run"), "save_steps": 1, "max_steps": 30}))
    state = control.wait(run)
    assert state.status == "failed"
    assert "The disk is full" in str(state.cause())
    assert run.checkpoints()
    assert all(map(open_checkpoint, run.checkpoints().values()))
