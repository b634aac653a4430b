"""Runs on a Dask cluster give what one process gives, even if a worker dies."""

import json
import os
import signal
import socket
from pathlib import Path

import psutil
import pytest
from program import FINDINGS, FULL, PASSED, QUICK_FP32, check, kinds, ulpgate, untimed, wait_until

from ulpgate.cluster.connection import local_cluster

SWEEP = "sweep standard --op cross_entropy --dtype bf16 --json - --shard " + ("3/40" if FULL else "3/400")


@pytest.fixture
def cluster():
    with local_cluster(2) as started:
        yield started


def shards_under(process):
    return [child for child in process.children(recursive=True) if is_a_shard(child)]


def is_a_shard(process):
    try:
        return any(word.startswith("--state=") for word in process.cmdline())
    except psutil.NoSuchProcess:
        return False


def test_a_sweep_that_loses_a_worker_gives_the_result_of_one_process(start):
    run = start(SWEEP, "--scheduler local --threads 2 --shards 4")
    assert wait_until(lambda: shards_under(psutil.Process(run.pid)))
    shard = shards_under(psutil.Process(run.pid))[0]
    shard.suspend()  # so that it cannot finish first
    os.kill(shard.ppid(), signal.SIGKILL)
    merged = json.load(run.stdout)["results"]
    assert run.wait() == FINDINGS
    assert untimed(merged) == untimed(ulpgate(SWEEP, "--threads 1").results)


@pytest.mark.full
def test_a_check_on_a_running_cluster_gives_the_result_of_one_process_and_keeps_a_baseline(cluster):
    subjects, there = "standard fixed --op cross_entropy --dtype fp32,bf16", f"--scheduler {cluster.scheduler_address}"
    assert untimed(check(subjects, there, "--shards 3").results) == untimed(check(subjects).results)
    assert check(subjects, there, "--baseline known.json --update-baseline").status == PASSED
    assert check(subjects, there, "--baseline known.json --seed 1").status == PASSED
    ulpgate("check stnadard", there).assert_refused("standard")


@pytest.mark.full
def test_campaigns_on_a_cluster_gather_their_findings_and_corpora(cluster):
    line = f"fuzz standard --op cross_entropy --dtype fp32 --corpus corpus --scheduler {cluster.scheduler_address}"
    first = ulpgate(line, "--time 3 --json -").result
    assert "collapse" in kinds(first)
    assert first["search"]["entries_kept"] == len(list(Path("corpus/cross_entropy-fp32").iterdir())) > 0
    assert ulpgate(line, "--time 1 --json -").result["search"]["entries_loaded"] > 0


@pytest.mark.full
def test_an_interrupted_run_leaves_no_process(start):
    run = start("sweep fixed --op softmax --dtype bf16 --scheduler local --threads 2")
    assert wait_until(lambda: shards_under(psutil.Process(run.pid)))
    started = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(signal.SIGINT)
    assert wait_until(lambda: not any(x.is_running() and x.status() != psutil.STATUS_ZOMBIE for x in started))


@pytest.mark.full
def test_a_scheduler_that_is_not_there_is_named():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        ulpgate("check standard", QUICK_FP32, "--scheduler", address).assert_refused(address)


def test_what_cannot_run_on_a_cluster_is_refused_before_it_starts():
    campaign = "fuzz standard --op softmax --dtype fp32 --scheduler local"
    ulpgate(campaign).assert_refused("--corpus")
    ulpgate(campaign, "--corpus corpus --time inf").assert_refused("needs an end")
    ulpgate("check standard --shards 2").assert_refused("--scheduler")
    ulpgate(SWEEP, "--scheduler local --restart").assert_refused("--restart")


def test_campaigns_of_a_job_array_merge():
    line = "fuzz standard --op cross_entropy --dtype fp32 --jobs 1 --until-finding --json -"
    parts = [ulpgate(line, "--seed", seed) for seed in (1, 2)]
    for number, part in enumerate(parts):
        Path(f"{number}.json").write_text(part.out)
    merged = ulpgate("report 0.json 1.json --json -").result
    assert merged["search"]["calls"] == sum(part.result["search"]["calls"] for part in parts)
    assert kinds(merged) == kinds(parts[0].result) | kinds(parts[1].result)
