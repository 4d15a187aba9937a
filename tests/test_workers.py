import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from conftest import contents, fasta

import discover_core
from discover_core import DiscoverError, Options, run, windows
from discover_core.kernels import products
from discover_core.library.build import write_library
from discover_core.networks import float_model, predict
from discover_core.networks.bundle import Bundle
from discover_core.work import available_memory
from discover_core.workers import in_order, in_worker_processes, in_worker_threads

SCRIPT = """
import sys
import discover_core as dc
from discover_core import cli, run

run._WORTH_PROCESSES = 0
print("started", flush=True)
"""
"""It has no guard for `__main__`."""


def task(folder, item, threads):
    logging.getLogger("discover_core.test").warning("all say this")
    if item == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if item == "fail":
        raise DiscoverError("it broke")
    (folder / item).touch()
    while item == "forever" or (item == "last" and threads() < 4):
        threads()
        time.sleep(0.01)
    return item, sorted(path.name for path in folder.iterdir())


@pytest.fixture
def processes(monkeypatch):
    """However few the queries, they go to processes. Returns the counts of those that were started."""
    counts = []
    monkeypatch.setattr(run, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(run, "available_memory", lambda: 1e12)
    monkeypatch.setattr(run, "in_worker_processes", lambda *a: counts.append(a[2]) or in_worker_processes(*a))
    return counts


@pytest.mark.parametrize("workers", [in_worker_threads, in_worker_processes])
def test_a_slow_task_holds_up_no_other_and_then_gets_every_core(workers, tmp_path):
    done = list(workers(partial(task, tmp_path), ["last", *"abcde"], 2, 4))
    assert [(at, item) for at, (item, _) in done] == [*enumerate("abcde", 1), (0, "last")]


def test_processes_run_only_so_far_ahead_and_say_things_once(tmp_path, caplog):
    done = list(in_order(in_worker_processes(partial(task, tmp_path), ["last", *"abcde"], 2, 4, 3)))
    assert [item for item, _ in done] == ["last", *"abcde"]
    assert done[0][1] == ["a", "b", "last"]
    assert caplog.messages == ["all say this"]


@pytest.mark.parametrize(
    ("workers", "item", "error", "message"),
    [
        (in_worker_threads, "fail", DiscoverError, "it broke"),
        (in_worker_processes, "fail", DiscoverError, "it broke"),
        (in_worker_processes, "die", OSError, "a worker process died"),
    ],
)
def test_a_failure_stops_the_other_workers(workers, item, error, message, tmp_path):
    before = multiprocessing.active_children()
    with pytest.raises(error, match=message):
        list(workers(partial(task, tmp_path), ["forever", item], 2, 2))
    assert set(multiprocessing.active_children()) <= set(before)


def test_memory_is_the_least_limit_of_any_group_above(tmp_path):
    assert 1e8 < available_memory(tmp_path) < 1e15
    files = {"proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/job/memory.max": "5000\n"}
    for name, text in (files | {"sys/fs/cgroup/job/step/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == 5000


def test_processes_are_for_long_batches_and_fit_the_memory(monkeypatch):
    many = run.Run([], Options(threads=16, device="cpu"))._processes
    monkeypatch.setattr(run, "available_memory", lambda: 1e12)
    assert (many([150] * 5), many([150] * 100), many([3000] * 3)) == (1, 16, 3)
    monkeypatch.setattr(run, "available_memory", lambda: 8e9)
    assert 1 < many([150] * 100) <= 5


def test_processes_write_the_same_bytes_and_messages(discover, chains, library, processes):
    fasta("q.fa", **{f"q{n}": chain.sequence for n, chain in enumerate(chains[:4])}, bad="ACGTACGTACGT")
    Path("msas").mkdir()
    fasta("msas/q1.a3m", other=chains[9].sequence, more=chains[9].sequence)
    fasta("msas/q2.a3m", q2=chains[2].sequence, relative="A" * 9 + chains[2].sequence[9:])
    Path("not.txt").write_text(f"q0\t{chains[0].name}\n")
    arguments = ("thread", "q.fa", "--library", library, "--msa", "msas", "--exclude", "not.txt", "-o", "out")
    seen = []
    for threads in (1, 2):
        status, _, messages = discover(*arguments, "--threads", threads)
        seen.append((status, {line for line in messages.splitlines() if "Compiling" not in line}, contents("out")))
        Path("out").rename(f"out{threads}")
    assert (seen[0], processes) == (seen[1], [2])
    assert ("q0: excluded 1 by list" in messages, "2 error" in messages) == (True, True)


def test_a_library_that_changes_under_the_workers_is_refused(chains, tmp_path, processes):
    write_library(chains[:2], tmp_path / "lib", Bundle(), 1)
    results = discover_core.thread([one.sequence for one in chains[:2]], Options(library=tmp_path / "lib", threads=2))
    (tmp_path / "lib").rename(tmp_path / "old")
    write_library(chains[2:4], tmp_path / "lib", Bundle(), 1)
    with pytest.raises(DiscoverError, match="was changed"):
        next(results)


def test_a_plain_script_gets_results_in_order_and_may_leave_some(chains, library, tmp_path):
    queries, options = [chain.sequence for chain in chains[:3]], Options(library=library, threads=1)
    (tmp_path / "script.py").write_text(f"""{SCRIPT}
results = dc.thread({queries * 20}, dc.Options(library={str(library)!r}, threads=2))
for _, result in zip(range(3), results):
    print(result.residue_table().to_csv(), dc.format_pdb(result.model), sep="", end="")
assert "torch" not in sys.modules or run.Run([], dc.Options()).on_gpu or sys.platform != "linux"
""")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, check=False)
    results = discover_core.thread(queries, options)
    expected = "".join(one.residue_table().to_csv() + discover_core.format_pdb(one.model) for one in results)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "started\n" + expected)


@pytest.mark.parametrize(("sign", "how"), [("out/.lock", "interrupt"), ("out/q1", "interrupt"), ("out/q1", "kill")])
def test_workers_end_with_the_command_and_the_run_resumes(discover, chains, library, sign, how):
    fasta("q.fa", **{f"q{n}": chains[n % 30].sequence for n in range(300)})
    arguments = ["thread", "q.fa", "--library", str(library), "--no-model", "--quiet", "--threads", "2", "-o", "out"]
    command = [sys.executable, "-c", SCRIPT + "cli.program()", *arguments]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job inherits it as ignored.
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed)
    while not Path(sign).exists() and process.poll() is None:
        time.sleep(0.01)
    time.sleep(0.4)
    os.killpg(process.pid, signal.SIGINT) if how == "interrupt" else process.kill()
    messages = process.communicate(timeout=60)[1]  # The pipe stays open for as long as any worker lives.
    assert (process.returncode, messages) == ((130, "discover: interrupted\n") if how == "interrupt" else (-9, ""))
    fasta("q.fa", q1=chains[1].sequence)
    status, _, messages = discover(*(one for one in arguments if one != "--quiet"))
    assert (status, "Reusing" in messages) == (0, sign == "out/q1")


def test_the_windows_of_a_lone_query_are_the_same_on_any_threads(chains, library, monkeypatch):
    for name, value in (("LONGEST_WINDOW", 120), ("_WINDOW", 120), ("_OVERLAP", 40)):
        monkeypatch.setattr(windows, name, value)
    sequence = chains[0].sequence + chains[1].sequence
    (one,), (other,) = (discover_core.thread(sequence, Options(library=library, threads=n)) for n in (1, 4))
    assert len(windows.windows(len(sequence))) > 1
    assert discover_core.format_pdb(one.model) == discover_core.format_pdb(other.model)
    assert one.residue_table().equals(other.residue_table())


def test_a_gpus_batches_give_what_single_queries_do(chains, library, monkeypatch, request, processes):
    """The GPU's way, with its float32 model, but on the CPU."""
    sizes, forward = [], float_model.FloatModel.__call__
    monkeypatch.setattr(products, "AVAILABLE", False)
    monkeypatch.setattr(float_model.FloatModel, "__call__", lambda m, own: sizes.append(len(own)) or forward(m, own))
    predict._loaded.cache_clear()
    request.addfinalizer(predict._loaded.cache_clear)
    queries = [chains[0].sequence, "ACGTACGTACGT", chains[1].sequence, chains[2].sequence]
    options = Options(library=library, model=False, top=1, threads=1, device="cpu")
    alone = list(discover_core.thread(queries, options))
    monkeypatch.setattr(run.Run, "on_gpu", True)
    together = list(discover_core.thread(queries, replace(options, threads=3)))
    assert (sizes, processes, together[1].status) == ([1, 1, 1, 3], [], "error")
    for one, other in ((alone[at].best, together[at].best) for at in (0, 2, 3)):
        assert (one.template.name, one.alignment.rows()) == (other.template.name, other.alignment.rows())
        assert one.expected_tm == pytest.approx(other.expected_tm, abs=0.01)


def test_the_command_leaves_quickly_with_its_output_and_status(library):
    script = "import atexit; from discover_core import cli; atexit.register(print, 'slow'); cli.program()"
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    good, bad = (
        subprocess.run([sys.executable, "-c", script, "library", "info", one], capture_output=True, env=buffered)
        for one in (library, library / "none")
    )
    assert (good.returncode, b"30" in good.stdout, b"slow" in good.stdout) == (0, True, False)
    assert (bad.returncode, b"none" in bad.stderr) == (1, True)
