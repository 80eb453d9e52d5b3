"""--keep-last and --max-size."""

import os
import signal
from pathlib import Path

import pytest
from sessions import launched, listed, places, puppet, where
from support import TIMELOOM, diagnostics, events, named, only, range_counts, table, timeloom, wait_until


def flying(*flags, keep="2s"):
    return puppet(TIMELOOM, "profile", "-o", "run", "--keep-last", keep, *flags)


def window(file):
    return only(named(events("timeloom", file), "capture"))


def wait_for_save(file):
    wait_until(lambda: f"Wrote {file}" in Path("said").read_text())


def reason(file):
    return only(named(table("diagnostics", file), "saved"))["Message"]


def test_a_save_has_the_recent_past_with_its_names_and_what_is_open():
    with flying() as server:
        server(
            "ranges old 1000", "begin whole_run", "ranges again 1", "deadlock - 1", "ticker", "sleep - 4500"
        )
        server("ranges again 5", "burn - 50")
        assert "run-1.tloom" in timeloom("save").stderr
        timeloom("save", "-o", "named")
        assert "own file" in timeloom("save", "-f", "-o", "run", code=1).stderr
        server.finish()
    counts = range_counts("run-1.tloom")
    assert counts[":again"] == 5 and ":old" not in counts
    assert (window("run-1.tloom")["Start (ns)"], window("run-1.tloom")["End"]) == (0, 2e9)
    assert not {"file_unfinished", "file_damaged"} & set(diagnostics("run-1.tloom"))
    whole = only(named(events("annotate", "run-1.tloom"), "whole_run"))
    assert (whole["Start (ns)"], whole["End"]) == (0, 2e9)
    stuck = only(
        [place for place in places(where("run-1.tloom")).values() if place.get("range") == ["checkpoint"]]
    )
    assert stuck["call"] == ["pthread_mutex_lock"] and "get_stuck" in stuck["frame"]
    assert only(table("process_list", "run-1.tloom"))["Threads"] == 3
    assert window("run.tloom")["End"] == 2e9 and window("named.tloom")["End"] == 2e9
    assert sorted(os.listdir()) == ["named.tloom", "run-1.tloom", "run.tloom", "said"]


def test_the_file_stays_small_and_outlives_a_kill_of_everything():
    with flying("--sample=none", keep="512K") as server:
        sizes = []
        for number in range(60):
            server(f"ranges round{number} 200000")
            sizes.append(Path("run.tloom").stat().st_size)
        timeloom("save")
        server("begin last")
        wait_until(lambda: ":last" in str(table("diagnostics")))
    assert max(sizes) < 3 * 512 * 1024 and sizes != sorted(sizes)
    assert 128 * 1024 < Path("run-1.tloom").stat().st_size < 2 * 512 * 1024
    for file in ["run.tloom", "run-1.tloom"]:
        counts = range_counts(file)
        assert counts[":round59"] == 200000 and ":round0" not in counts
        assert "file_damaged" not in diagnostics(file)


@pytest.mark.parametrize(("flags", "number"), [((), signal.SIGUSR2), (("--save-on=SIGHUP",), signal.SIGHUP)])
def test_a_signal_saves_it_and_does_not_reach_the_program(flags, number):
    with flying(*flags, keep="1m") as server:
        server("ranges work 3")
        os.kill(server.process.pid, number)
        wait_for_save("run-1.tloom")
        server.finish()
    assert range_counts("run-1.tloom") == {":work": 3}


def test_a_slow_range_saves_it_and_a_fast_one_does_not():
    with flying("--save-on", "request>1s", "--save-on", "other > 1h", keep="20s") as server:
        server("ranges request 100", "slow another 1100", "sleep - 400")
        assert not Path("run-1.tloom").exists()
        server("ranges request 5", "slow request 1100")
        wait_for_save("run-1.tloom")
        server.finish()
    assert range_counts("run-1.tloom")[":request"] == 106
    assert '"request" took over 1' in reason("run-1.tloom")
    assert not Path("run-2.tloom").exists()


def test_a_range_that_never_ends_saves_it_once_and_saves_are_limited():
    with flying("--save-on", "step>100ms", "--max-saves", "2", keep="1s") as server:
        server("begin step")
        wait_for_save("run-1.tloom")
        server("sleep - 1200", "end", "sleep - 600")
        assert not Path("run-2.tloom").exists()
        server(*["slow step 700"] * 4)
        assert "--max-saves is reached" in server.finish()
    assert only(list(places(where("run-1.tloom")).values()))["range"] == ["step"]
    assert 'saved because "step"' in " ".join(timeloom("analyze", "run-1.tloom").stdout.split())
    assert Path("run-2.tloom").exists() and not Path("run-3.tloom").exists()


def test_a_trigger_whose_name_never_comes_is_doubted():
    with flying("--save-on", "reqest>10s", "--save-on", "request>10s") as server:
        server("ranges request 3")
        said = server.finish()
    assert 'Nothing named "reqest"' in said and "request" in said.split("reqest")[1]
    assert 'named "request"' not in said and range_counts() == {":request": 3}


def test_a_crash_of_a_worker_saves_it_and_one_of_the_program_ends_it():
    with flying(keep="1m") as server:
        child = server("child fine", "child crash")
        wait_for_save("run-1.tloom")
        server("begin fatal")
        os.kill(server.pid, signal.SIGABRT)
        server.finish(134)
    assert f"(pid {child}) crashed" in reason("run-1.tloom")
    assert ["doomed"] in [place.get("range") for place in places(where("run-1.tloom")).values()]
    assert ["fatal"] in [place.get("range") for place in places(where("run.tloom")).values()]
    assert "file_unfinished" not in diagnostics()


def test_a_session_can_fly_and_its_program_can_save():
    with launched() as server:
        server("sleep - 100")
        timeloom("start", "-o", "box", "--keep-last", "1m")
        assert only(listed())["State"] == "flight recorder"
        assert server("ranges work 4", "save own") == 0
        assert range_counts("own.tloom") == {":work": 4}
        timeloom("stop")
    assert range_counts("box.tloom") == {":work": 4}


def test_max_size_ends_the_file_cleanly_and_the_program_runs_on():
    with puppet(TIMELOOM, "profile", "-o", "run", "--max-size", "2M") as server:
        wait_until(lambda: server("ranges flood 300000") and "Wrote" in Path("said").read_text())
        assert server("ranges flood 300000", "enabled") == 0
        assert "--max-size" in server.finish()
    assert 1 << 20 < Path("run.tloom").stat().st_size <= 2 << 20
    assert "max_size_reached" in diagnostics() and "file_unfinished" not in diagnostics()


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--keep-last", "soon"], "such as 30s"),
        (["--keep-last", "1K"], "from 128K"),
        (["--max-size", "big"], "such as 500M"),
        (["--keep-last", "1s", "--max-size", "1G"], "do not go together"),
        (["--save-on", "step>200ms"], "Add --keep-last"),
        (["--keep-last", "1s", "--save-on", "step"], "in quotes"),
        (["--keep-last", "1s", "--save-on", "step>200"], "with its unit"),
    ],
)
def test_wrong_limits_are_refused_before_the_program_starts(flags, fix):
    assert fix in timeloom("profile", *flags, "touch", "ran", code=125).stderr
    assert os.listdir() == []
