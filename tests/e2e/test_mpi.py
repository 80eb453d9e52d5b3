"""The calls of Open MPI and MPICH, from each language, and jobs that end badly."""

import json
import os
import signal
from pathlib import Path

import pytest
from cpu import python
from ranks import HYDRA, SOURCES, counts, each_mpi, launcher, pairs, record, recorder, rows
from sessions import places, where
from support import diagnostics, events, named, only, program, run, started, table, timeloom, tool, wait_until


@each_mpi
def test_each_send_is_linked_to_its_receive_with_wildcards_and_communicators_resolved(mpi):
    record(mpi, "mpi_calls", "all")
    found = pairs()
    for pair in found:
        assert (pair["to"], pair["from"]) == (pair["receiver"], pair["sender"])
        assert (pair["tag"], pair["bytes"]) == (pair["received_tag"], pair["received_bytes"])
        assert pair["tag"] == 40 or pair["bytes"] == 4 * pair["tag"]
        assert pair["flight"] > 0
    assert sorted(pair["tag"] for pair in found) == sorted(
        [*range(1, 8), *[10, 11, 11, 11, 12, 14] * 2, *[40] * 40]
    )
    # But for the send to MPI_PROC_NULL, no end is left over. The cancelled receive is none.
    assert only(rows("SELECT count(*) AS n FROM messages"))["n"] == 2 * len(found) + 1
    matrix = {
        (row["From"], row["To"]): (row["Messages"], row["Volume (B)"]) for row in table("mpi_matrix", "run")
    }
    both = 10 + 33 + 12 + 14
    assert matrix == {(0, 1): (53, 4 * (28 + 820 + both)), (1, 0): (6, 4 * both)}


@each_mpi
def test_collectives_windows_and_files_have_their_roots_and_sizes(mpi):
    record(mpi, "mpi_calls", "all")
    trace = table("mpi_event_trace", "run")

    def of_ranks(name, *columns):
        own = sorted((row for row in trace if row["Event"] == f"MPI_{name}"), key=lambda row: row["Rank"])
        return [tuple(row[column] for column in columns) for row in own]

    def ints(name):
        return [(sent // 4, got // 4) for sent, got in of_ranks(name, "CollSendSize (B)", "CollRecvSize (B)")]

    assert ints("Bcast") == [(0, 13), (13, 0)]
    assert of_ranks("Bcast", "RootRank") == [(1,), (1,)]
    assert ints("Allreduce") == [(5, 5), (5, 5)]
    assert ints("Reduce") == [(6, 0), (6, 6)]
    assert ints("Gather") == [(7, 14), (7, 0)]
    assert ints("Scatterv") == [(5, 2), (0, 3)]
    assert ints("Allgather") == [(8, 16), (8, 16)]
    assert ints("Alltoallv") == [(5, 4), (5, 6)]
    assert ints("Reduce_scatter") == [(5, 2), (5, 3)]
    assert ints("Ialltoall") == [(18, 18), (18, 18)]
    assert of_ranks("Put", "PeerRank", "Size (B)") == [(1, 60), (0, 60)]
    assert of_ranks("File_write_at_all", "Size (B)") == [(64,), (64,)]
    # The library's own calls, as for files, are not the program's.
    assert counts()["MPI_Barrier"] == 4
    meetings = {}
    for event in events("mpi", "run"):
        if event.get("ranks") == 2 and event["Name"].startswith("MPI_"):
            meetings.setdefault(event["meeting"], []).append(event["Name"])
    assert len(meetings) > 20 and all(len(names) == 2 and names[0] == names[1] for names in meetings.values())
    size = only(
        [row for row in named(table("mpi_msg_size_sum", "run"), "MPI_Gather") if row["Source"] == "coll_send"]
    )
    assert size["Instances"] == 2
    assert "other ends" not in timeloom("analyze", "run").stderr


@each_mpi
def test_a_request_may_be_completed_by_another_thread(mpi):
    record(mpi, "mpi_calls", "threads")
    found = pairs()
    assert len(found) == 100 and all(pair["bytes"] == pair["received_bytes"] for pair in found)


@each_mpi
def test_polls_that_find_nothing_are_counted_and_an_error_is_kept(mpi):
    record(mpi, "mpi_calls", "polls")
    calls = events("mpi", "run")
    polls = named(calls, "MPI_Iprobe")
    assert sum(poll["calls"] for poll in polls) == 20000 and len(polls) < 10000
    assert [(send["result"] > 0, send.get("message", 0)) for send in named(calls, "MPI_Send")] == [
        (True, 0)
    ] * 2


@each_mpi
@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_calls_from_fortran_are_counted_once(mpi, module):
    run(tool(f"mpifort.{mpi}"), f"-DMODULE={module}", SOURCES / "exchange.F90", "-o", "exchange")
    run(*launcher(mpi), *recorder(), "./exchange")
    assert counts() == {"MPI_Init": 2, "MPI_Send": 1, "MPI_Recv": 1, "MPI_Allreduce": 2, "MPI_Finalize": 2}
    assert [(pair["tag"], pair["received_bytes"]) for pair in pairs()] == [(7, 20)]


def test_mpi4py_is_recorded_on_the_mpi_that_it_loads():
    own = python("mpi")
    run(own.parent / "mpiexec", *HYDRA, "-n", 2, *recorder(), own, SOURCES / "exchange.py")
    assert counts()["MPI_Allreduce_c"] == 2
    assert [(pair["tag"], pair["receiver"]) for pair in pairs()] == [(7, 1)]


def test_an_unknown_mpi_is_left_untouched():
    result = run(*recorder(), program("foreign_mpi"), code=42)
    assert "MPI that is left untouched" in result.stderr
    assert diagnostics()["mpi_unknown"] == 1 and not events("mpi")


def stopped_in():
    listed = timeloom("stats", "-q", "-r", "rank_list", "run", code=None)
    return [row["Stopped In"] for row in table("rank_list", "run")] if listed.returncode == 0 else []


@each_mpi
def test_a_deadlocked_job_that_is_killed_shows_where_each_rank_was(mpi):
    expected = ["MPI_Recv peer=1 tag=77", "MPI_Recv peer=0 tag=77"]
    with started(*launcher(mpi), *recorder(), program(f"mpi_calls.{mpi}"), "deadlock") as job:
        wait_until(lambda: stopped_in() == expected)
        wait_until(lambda: "The job may have hung" in timeloom("analyze", "run", code=None).stderr)
        stuck = [place for place in places(where("run")).items() if place[1].get("call") == ["MPI_Recv"]]
        assert sorted(rank for (rank, _), _ in stuck) == [0, 1]
        for process in table("process_list", "run"):
            for pid in (process["Parent PID"], process["PID"]):
                run("kill", f"-{signal.SIGKILL}", pid, code=None)
        job.wait()
    assert stopped_in() == expected


def test_where_names_the_request_that_a_wait_is_for():
    with started(*launcher("openmpi"), *recorder(), program("mpi_calls.openmpi"), "pending") as job:
        wait_until(lambda: [call.split(" ")[0] for call in stopped_in()] == ["MPI_Wait"] * 2)
        requests = {
            row["Rank"]: json.loads(row["Details"]) for row in where("run") if row["Kind"] == "request"
        }
        job.terminate()
        job.wait()
    assert {rank: (fields["peer"], fields["tag"]) for rank, fields in requests.items()} == {
        0: (1, 78),
        1: (0, 78),
    }


def test_analyze_says_when_mpi_was_used_but_not_recorded():
    record("openmpi", "mpi_calls", "all", trace="osrt", flags=["--sample=process-tree"])
    assert "--trace=mpi" in timeloom("analyze", "run").stderr


@each_mpi
def test_an_abort_leaves_files_that_show_where_each_rank_was(mpi):
    with started(*launcher(mpi), *recorder(), program(f"mpi_calls.{mpi}"), "abort") as job:
        wait_until(lambda: stopped_in() == ["MPI_Recv peer=1 tag=77", ""])
        Path("go").touch()
        assert job.wait() != 0
    assert stopped_in()[0] == "MPI_Recv peer=1 tag=77"
    # MPICH's launcher kills the recorders too, at once.
    assert mpi == "mpich" or stopped_in()[1] == "MPI_Abort"


def test_a_rank_that_never_finalises_keeps_its_calls():
    record("openmpi", "mpi_calls", "unfinalized", code=None)
    own = [row["Event"] for row in table("mpi_event_trace", "run") if row["Rank"] == 1]
    assert own == ["MPI_Init_thread", "MPI_Barrier"]


def test_ucx_is_nested_under_the_mpi_that_runs_on_it():
    record("mpich", "mpi_calls", "all", trace="mpi,ucx")
    nested = rows(
        """SELECT u.name, u.bytes FROM calls m
           JOIN calls u ON u.track = m.track AND u.start >= m.start AND u.end <= m.end
           WHERE m.name = 'MPI_Ssend' AND u.source = 'ucx' AND u.name LIKE '%send%'"""
    )
    assert nested == [{"name": "ucp_tag_send_sync_nbx", "bytes": 8}]
    receives = only(named(table("ucx_sum", "run"), "ucp_tag_recv_nbx"))
    assert receives["Requests"] > 0 and receives["Avg Completion (ns)"] > 0


@pytest.mark.parametrize(
    ("test", "call"),
    [
        ("tag_lat", "ucp_tag_send"),
        ("ucp_am_lat", "ucp_am_send"),
        ("stream_lat", "ucp_stream_send"),
        ("ucp_put_bw", "ucp_put"),
    ],
)
def test_ucx_perftest_has_its_sizes(test, call):
    command = [tool("ucx_perftest"), "-l", "-t", test, "-s", 1000, "-n", 500, "-w", 0]
    run(*recorder(trace="ucx"), *command, env={**os.environ, "UCX_TLS": "self,sm"})
    sent = max(
        (row for row in table("ucx_sum") if row["Name"].startswith(call)), key=lambda row: row["Instances"]
    )
    assert sent["Instances"] >= 500 and sent["Volume (MB)"] >= 0.5
    assert sent["Volume (MB)"] <= sent["Instances"] / 1000


def test_empty_polls_of_ucx_are_counted_and_not_stored():
    record("mpich", "mpi_faults", "late_sender", 2, trace="ucx")
    progress = only(named(table("ucx_sum", "run"), "ucp_worker_progress"))
    assert progress["Empty Polls"] > 1000 > progress["Instances"]


def test_hpcc_runs_as_it_would_and_all_its_messages_are_linked():
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    command = [*launcher("openmpi"), *recorder(), tool("hpcc")]
    Path("hpccinf.txt").write_text(
        example.read_text().replace("1000  ", "200   ").replace("2            Ps", "1            Ps")
    )
    run(*command)
    assert "Success=1" in Path("hpccoutf.txt").read_text()
    found = pairs()
    assert (
        len(found)
        == only(rows("SELECT count(*) AS n FROM messages WHERE type LIKE '%receive%' AND peer >= 0"))["n"]
    )
    assert len(found) > 1000 and all(
        pair["bytes"] == pair["received_bytes"] and pair["flight"] > 0 for pair in found
    )
