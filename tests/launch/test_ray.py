"""Runs on real Ray clusters. tests/webui/browser/test_ray.py kills a worker, and stops, aborts and resumes."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dashboard import free_port
from tests.support.ray_cluster import ranks_of, two_nodes
from tests.support.running import DEVICES, logged, process_tree, survivors, train_here, wait_until
from tuneboard.compat.keys import review
from tuneboard.compat.settings import merge, to_settings
from tuneboard.config import ray, scaling, workspace
from tuneboard.config.endpoints import is_loopback
from tuneboard.config.resolve import resolve
from tuneboard.config.values import to_text, to_values, without_effect
from tuneboard.config.yaml_files import as_stored, write_settings
from tuneboard.jobs.submit import check_submission, resume, submit
from tuneboard.launch import commands, control
from tuneboard.launch.ray_cluster import private_folder
from tuneboard.launch.ray_driver import Place, bundle_for, check_places, rank_variables
from tuneboard.messages import InputError
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run, State

SECRET = "not-for-the-disk-4711"


@pytest.fixture(autouse=True)
def no_other_cluster(monkeypatch):
    """Keep the tests from a cluster that the developer has."""
    monkeypatch.setenv("RAY_ADDRESS", "local")


@pytest.fixture
def cluster(no_outside_host, monkeypatch):
    with two_nodes() as nodes:
        for name, value in {**nodes.login, "RAY_ADDRESS": nodes.address}.items():
            monkeypatch.setenv(name, value)
        yield nodes


def files_with(text, *folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if text.encode() in path.read_bytes()]


def driver_of(run):
    (driver,) = psutil.Process(run.state().pid).children()
    return driver


@pytest.mark.parametrize("device", DEVICES)
def test_a_cluster_of_its_own_is_private_and_learns_what_the_plain_run_does(
    job, home, device, no_outside_host, monkeypatch
):
    workers = 2 if device == "cpu" else min(2, torch.cuda.device_count())
    monkeypatch.setenv("MY_TOKEN", SECRET)
    options = {"runtime_env": {"env_vars": {"MY_TOKEN": SECRET, "MY_LEVEL": "007"}}}
    own = {"compute_type": "fp32", "devices": "cpu" if device == "cpu" else None}
    run = submit(to_settings({**job, **own, "ray_num_workers": workers, "ray_init_kwargs": options}))
    ranks = ranks_of(run, workers)
    ranks[0].suspend()

    tree, folder, variables = process_tree(run), private_folder(run.state().run_id), ranks[0].environ()
    assert (variables["MY_TOKEN"], variables["MY_LEVEL"], variables["HOME"]) == (SECRET, "007", os.environ["HOME"])
    sockets = [(process, entry) for process in survivors(tree) for entry in process.net_connections()]
    listening = [(process.name(), entry.laddr) for process, entry in sockets if entry.status == "LISTEN"]
    assert all(is_loopback(address.ip.removeprefix("::ffff:")) for _, address in listening), listening
    port = next(address.port for name, address in listening if name == "gcs_server")
    ask = f"from ray._raylet import GcsClient; GcsClient(address='127.0.0.1:{port}').get_all_node_info(timeout=5)"
    stranger = {**os.environ, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "another"}
    asked = subprocess.run([sys.executable, "-P", "-c", ask], capture_output=True, text=True, env=stranger)
    assert "AuthenticationError" in asked.stderr, asked.stderr
    assert folder.stat().st_mode & 0o077 == 0
    for secret in (SECRET, variables["RAY_AUTH_TOKEN"]):
        assert not files_with(secret, home, folder)
        assert not any(secret in " ".join(process.cmdline()) for process in survivors(tree))

    ranks[0].resume()
    assert control.wait(run).status == "finished", run.output_log.read_text()
    assert not survivors(tree) and not folder.exists()
    assert "step 6/6" in run.output_log.read_text()
    plain = train_here("plain", device, **job)
    for key in ("loss", "grad_norm"):
        assert logged(run, key) == pytest.approx(logged(plain, key), rel=1e-4)


def test_a_cluster_of_its_own_ends_with_a_killed_driver(job, no_outside_host):
    run = submit(to_settings({**job, "devices": "cpu", "ray_init_kwargs": {"address": "local"}}))
    ranks_of(run, 1)
    tree, folder = process_tree(run), private_folder(run.state().run_id)
    driver_of(run).kill()
    state = control.wait(run)
    assert (state.status, state.cause().key) == ("interrupted", "run.killed")
    assert not survivors(tree) and not folder.exists()


def test_what_goes_wrong_on_an_existing_cluster_is_named_and_leaves_nothing(job, cluster, home, tmp_path, monkeypatch):
    def refusal(**values):
        state = control.wait(submit(to_settings({**job, "ray_num_workers": 2, **values})))
        assert (state.status, state.exit_code) == ("failed", 2), state.cause()
        wait_until(lambda: not cluster.actors(), 30)
        return str(state.cause())

    assert "has GPUs for 2" in refusal(ray_num_workers=3)
    assert "could not use the cluster" in refusal(ray_init_kwargs={"address": f"127.0.0.1:{free_port()}"})
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['peft'] = None")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert "lacks peft." in refusal(ray_init_kwargs={"runtime_env": {"env_vars": {"PYTHONPATH": path}}})

    # One run holds the cluster, so a second waits, and can be stopped while it does.
    first = submit(to_settings({**job, "ray_num_workers": 2, "master_addr": "127.0.0.1", "master_port": free_port()}))
    ranks = ranks_of(first, 2)
    for rank in ranks:
        rank.suspend()
    seen = [(rank.environ()["CUDA_VISIBLE_DEVICES"], rank.environ()["MASTER_PORT"]) for rank in ranks]
    assert seen == [("0", str(settings_of(first).master_port))] * 2
    second = submit(to_settings({**job, "ray_num_workers": 2}))
    wait_until(lambda: "Waiting for Ray" in second.output_log.read_text())
    control.request_stop(second)
    assert control.wait(second).status == "stopped"

    # The supervisor could not reach the ranks of other machines, so these have to end without it.
    supervisor = psutil.Process(first.state().pid)
    supervisor.suspend()
    driver_of(first).kill()
    ranks[0].resume()  # The other one hangs.
    wait_until(lambda: not survivors(ranks) and not cluster.actors(), 60)
    supervisor.resume()
    assert control.wait(first).cause().key == "run.killed"
    assert not first.train_results.exists()

    if not cluster.unshared:
        pytest.skip("All else has passed, but hiding the workspace from the nodes needs the right to mount a tmpfs.")
    shutil.copytree(home / "data", cluster.unshared / "data")
    monkeypatch.setenv("TUNEBOARD_HOME", str(cluster.unshared))
    assert f"cannot see or write to {cluster.unshared}." in refusal()


def test_the_options_reach_ray_as_they_were_meant_from_a_file_a_flag_and_a_record():
    environment = {
        "pip": ["emoji", "a[b,c]==1.0"],
        "conda": {"dependencies": [{"pip": ["x"]}]},
        "env_vars": {"LEVEL": "007", "TOKENIZERS_PARALLELISM": "false", "HF_TOKEN_PATH": "/shared/it's"},
        "config": {"setup_timeout_seconds": 60},
    }
    meant = {"num_cpus": 4, "log_to_driver": False, "resources": {"disk": 0.5}, "runtime_env": environment}
    settings = to_settings({"ray_init_kwargs": meant})
    for again in (as_stored(settings), {"ray_init_kwargs": to_text(settings.ray_init_kwargs)}):
        assert to_settings(again) == settings
    assert ray.init_options(settings) == meant
    assert ray.init_options(to_settings({"ray_init_kwargs": '{"num_cpus": 2, "address": null}'})) == {"num_cpus": 2}


def test_no_secret_is_kept_shown_or_repeated(job):
    variables = {"HF_TOKEN": SECRET, "aws_secret_access_key": SECRET, "STORE": f"postgres://me:{SECRET}@db/x"}
    values = {**job, "ray_init_kwargs": {"runtime_env": {"env_vars": variables}}}
    settings, (notice,) = to_settings(values), review(values).notices()
    assert SECRET not in f"{to_values(settings)} {commands.preview(settings, 'bash')} {notice}"
    assert ", ".join(variables) in str(notice)
    assert ray.init_options(settings)["runtime_env"]["env_vars"] == {}
    for options in (
        {"_redis_password": SECRET},
        {"runtime_env": {"pip": [f"git+https://{SECRET}@git.invalid/x"]}},
        f"{{runtime_env: {{env_vars: {{HF_TOKEN: {SECRET}",
        {"runtime_env": {"env_vars": [SECRET]}},
        {"runtime_env": SECRET},
    ):
        with pytest.raises(InputError, match="ray_init_kwargs") as refused:
            to_settings({"ray_init_kwargs": options})
        assert SECRET not in str(refused.value)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"nnodes": 2, "master_addr": "first"}, "combination.refused"),
        ({"backend": "single"}, "combination.refused"),
        ({"ray_init_kwargs": {"address": "auto"}, "devices": "0,1"}, "ray.chooses_devices"),
        ({"ray_init_kwargs": {"address": "ray://127.0.0.1:10001"}}, "ray.no_client"),
        ({"ray_init_kwargs": {"include_dashboard": True}}, "ray.stays_private"),
        ({"ray_init_kwargs": {"runtime_env": {"env_vars": {"UNSET_TOKEN": SECRET}}}}, "ray.secret_not_set"),
    ],
)
def test_what_cannot_work_is_refused_at_submission(job, values, key, monkeypatch):
    if "devices" in values:
        monkeypatch.delenv("RAY_ADDRESS")
    with pytest.raises(InputError) as refused:
        check_submission(to_settings({**job, "ray_num_workers": 2, **values}))
    assert refused.value.message.key == key


def test_the_cluster_is_found_in_rays_own_order(monkeypatch, tmp_path):
    def address(**options):
        return ray.cluster_address(to_settings({"ray_init_kwargs": options}))

    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    assert (address(), address(address="auto")) == ("local", "auto")
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text("started:1")
    assert (address(), address(address="local")) == ("started:1", "local")
    monkeypatch.setenv("RAY_ADDRESS", "variable:2")
    assert (address(address="auto"), address(address="given:3")) == ("variable:2", "given:3")


def test_the_workers_multiply_the_batch_and_give_way_to_num_processes(monkeypatch):
    monkeypatch.setattr("tuneboard.compat.keys.gpus", lambda: range(8))
    theirs = {"do_train": True, "per_device_train_batch_size": 1, "gradient_accumulation_steps": 8}
    settings = resolve(to_settings({**theirs, "ray_num_workers": 4}))
    assert scaling.uses_ray(settings) and settings.global_batch_size == 32
    assert scaling.world_size(to_settings({**theirs, "ray_num_workers": 1})) == 8

    both = to_settings({"ray_num_workers": 4, "num_processes": 2})
    assert not scaling.uses_ray(both) and "ray_num_workers" in without_effect(both)
    local = to_settings(merge(to_values(settings), {"num_processes": 2}))
    assert (scaling.uses_ray(local), scaling.world_size(local)) == (False, 2)
    back = to_settings(merge(to_values(local), {"ray_num_workers": 3}))
    assert (scaling.uses_ray(back), scaling.world_size(back)) == (True, 3)


def test_options_that_came_with_a_folder_are_not_obeyed_until_the_user_gives_them(job, scripted):
    options = {"runtime_env": {"pip": ["theirs"]}}
    run = Run(workspace.saves() / "unpacked")
    write_settings(run.settings_file, resolve(to_settings({**job, "ray_init_kwargs": options})))
    run.write_state(State(status="stopped"))
    with pytest.raises(InputError, match="were not given in this workspace"):
        resume(run)
    resume(run, {"ray_init_kwargs": options})
    assert run.state().run_id


def place(node, gpu="0", **versions):
    return Place(node, node, [gpu], "python", versions, [])


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 8)), min_size=1, max_size=5), st.integers(1, 20))
def test_workers_that_are_not_refused_fit_and_each_gets_its_own_gpu(sizes, workers):
    nodes = [{"CPU": cpus, "GPU": gpus} for cpus, gpus in sizes]
    if workers > sum(map(min, sizes)):
        with pytest.raises(InputError):
            bundle_for(nodes, workers, on_gpus=True)
        return
    cpus_each = bundle_for(nodes, workers, on_gpus=True)["CPU"]
    room = [min(gpus, int(cpus // cpus_each)) for cpus, gpus in sizes]
    places = [place(str(node), str(7 - gpu)) for node, count in enumerate(room) for gpu in range(count)][:workers]
    assert len(places) == workers
    for own, variables in zip(places, rank_variables(places), strict=True):
        visible = variables["CUDA_VISIBLE_DEVICES"].split(",")
        assert [visible[int(variables["LOCAL_RANK"])]] == own.gpus
        assert len(visible) == int(variables["LOCAL_WORLD_SIZE"])


def test_nodes_with_different_versions_are_refused():
    with pytest.raises(InputError, match=r"b has torch 2\.12, and a has 2\.13"):
        check_places([place("a", torch="2.13"), place("b", torch="2.12")], ["torch"], {})
