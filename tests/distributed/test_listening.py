"""A run on one machine listens on loopback only, whatever the cluster's variables say."""

import os
from contextlib import contextmanager
from ipaddress import ip_address

import psutil
import pytest

from tests.support.ranks import train_together
from tests.support.running import process_tree, wait_for_step
from tuneboard.compat.settings import to_settings
from tuneboard.distributed import context
from tuneboard.jobs import submit

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(autouse=True)
def cluster_variables(monkeypatch):
    """A run that obeyed these would fail, so it never listens where it should not."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "no-such-interface")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "no-such-interface")


def assert_only_loopback(processes):
    sockets = [own for process in processes for own in process.net_connections("inet")]
    addresses = {own.laddr.ip for own in sockets if own.status == psutil.CONN_LISTEN}
    assert addresses and all(ip_address(address).is_loopback for address in addresses), addresses


@contextmanager
def listening_on_loopback(_):
    yield
    assert_only_loopback([psutil.Process()])


@pytest.mark.parametrize("values", [{"num_processes": 2}, {"backend": "fsdp2"}], ids=["two", "one sharded"])
@pytest.mark.usefixtures("warm_start")
def test_no_process_of_a_launched_run_listens_beyond_loopback(job, values):
    run = submit.submit(to_settings({**job, "devices": "cpu", "max_steps": 5000, "learning_rate": 1e-4, **values}))
    wait_for_step(run, 2)
    assert_only_loopback(process_tree(run))


@pytest.mark.parametrize(
    "values",
    [{"zero_stage": 3}, {"backend": "megatron", "finetuning_type": "full", "tensor_model_parallel_size": 2}],
    ids=["deepspeed", "megatron"],
)
def test_the_groups_that_a_back_end_adds_are_on_loopback_in_the_doctors_processes_too(job, values):
    train_together("run", within=listening_on_loopback, **{**job, "max_steps": 1}, num_processes=2, **values)


def test_nccl_is_told_to_keep_to_loopback(monkeypatch):
    monkeypatch.setattr(os, "environ", {"NCCL_COMM_ID": "first:1234", "NCCL_SOCKET_IFNAME": "ib0"})
    context.listen_on_loopback()
    interface = os.environ["GLOO_SOCKET_IFNAME"]
    assert "127.0.0.1" in [own.address for own in psutil.net_if_addrs()[interface]]
    assert (os.environ["NCCL_SOCKET_IFNAME"], os.environ["NCCL_RAS_ENABLE"]) == (f"={interface}", "0")
    assert "NCCL_COMM_ID" not in os.environ
