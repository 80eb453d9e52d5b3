"""What NVTX, annotate.h and the OS runtime give."""

import json
import shutil

import pytest
from support import BUILD, diagnostics, events, named, only, profile, program, range_counts, run, table

WIDE = ":wide é世😀"


def test_a_probe_that_is_missing_is_named_and_the_others_record():
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, part, ignore=shutil.ignore_patterns("libtimeloom-osrt.so"))
    said = run("bin/timeloom", "profile", "-o", "run", program("nvtx_calls"), "nesting").stderr
    assert "libtimeloom-osrt.so is missing" in said and diagnostics()["source_unavailable"] == 1
    assert range_counts()[":outer"] == 1


def test_our_nvtx_declarations_match_the_real_headers():
    run(program("nvtx_abi"))


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_each_nvtx_domain_nests_on_its_own(clock):
    profile("--clock", clock, program("nvtx_calls"), "nesting")
    assert range_counts() == {":outer": 1, WIDE: 1, "io:load": 1, "io:decode": 1, "io:registered": 2}
    rows = {row["Name"]: row for row in table("nvtx_pushpop_trace")}
    for parent, child in [(rows[":outer"], rows[WIDE]), (rows["io:load"], rows["io:decode"])]:
        assert (parent["Lvl"], parent["NumChild"], child["Lvl"], child["ParentId"]) == (
            0,
            1,
            1,
            parent["RangeId"],
        )
        assert (
            parent["DurChild (ns)"]
            == child["Duration (ns)"]
            == parent["Duration (ns)"] - parent["DurNonChild (ns)"]
        )
        assert child["RangeStack"] == f":{parent['RangeId']}:{child['RangeId']}"
        assert child["NameTree"] == "--" + child["Name"]
    assert rows[":outer"]["End (ns)"] < rows["io:decode"]["End (ns)"]
    assert diagnostics() == {"pop_without_push": 1}
    assert {row.get("category_name") for row in named(events("nvtx"), "registered")} == {None, "inherited"}


def test_a_start_end_range_may_end_on_another_thread():
    profile(program("nvtx_calls"), "start-end")
    main, other = table("thread_list")
    assert other["Name"] == "a thread name longer than the kernel's"
    found = {row["Name"]: (row["TID"], row.get("end_thread"), row["State"]) for row in events("nvtx")}
    assert found == {
        "first": (main["TID"], other["TID"], ""),
        "second": (main["TID"], main["TID"], ""),
        "never ended": (main["TID"], None, "unfinished"),
    }
    assert {row["Style"] for row in table("nvtx_sum")} == {"StartEnd"}
    assert len(table("nvtx_startend_sum")) == 2
    assert table("nvtx_pushpop_sum") == []
    assert diagnostics() == {"end_without_start": 1, "unfinished": 1}


def test_nvtx_categories_colours_marks_and_payloads():
    profile(program("nvtx_calls"), "attributes")
    assert {row["Name"]: json.loads(row["Fields"]) for row in events("nvtx")} == {
        "coloured": {"category": 3, "category_name": "memory", "color": "#ff00ff80"},
        "plain mark": {},
        "wide mark": {},
        "ullValue": {"payload": 2**64 - 1},
        "llValue": {"payload": -5000000000},
        "dValue": {"payload": 0.1},
        "uiValue": {"payload": 0},
        "iValue": {"payload": -7},
        "fValue": {"payload": 1.5},
    }


def test_nvtx_payloads_with_a_schema():
    profile(program("nvtx_calls"), "schemas")
    start = {"rank": -3, "bytes": 4096}
    assert {row["Name"]: json.loads(row.get("fields", "null")) for row in events("nvtx")} == {
        "named by its payload": {**start, "op": "Max", "weights": [0.5, 2], "label": 'a "label"'},
        "payload at the pop": start,
        "payload in the attributes": start,
        "unknown schema": None,
    }
    assert diagnostics() == {"payload_skipped": 1}


@pytest.mark.parametrize(
    ("flag", "domains"),
    [
        ("include=io", {"io"}),
        ("include=default,other", {""}),
        ("exclude=default", {"io"}),
        ("exclude=io", {""}),
    ],
)
def test_domain_filters(flag, domains):
    profile(f"--nvtx-domain-{flag}", program("nvtx_calls"), "nesting")
    assert {row["Domain"] for row in events("nvtx")} == domains


def test_annotate_h():
    assert run(program("scopes")).stdout == "1 0\n"
    assert profile(program("scopes")).stdout == "1 1\n"
    once = ["library constructor", "constructor", "main", "left by an exception", "in a library"]
    assert range_counts() == {":in C": 2, **{f":{name}": 1 for name in once}}
    recorded = events("annotate")
    assert [row["value"] for row in recorded if row["Type"] == "counter"] == [-1, 0, 1, 0.25]
    assert [row["Type"] for row in named(recorded, "item")] == ["progress"] * 3
    assert (
        only(named(recorded, "left by an exception"))["End"] <= only(named(recorded, "caught"))["Start (ns)"]
    )


def test_annotate_h_can_be_compiled_out():
    assert profile(program("ending_disabled"), "return", 5).stdout == "done\n"
    assert events("annotate") == []


def test_each_wait_has_its_address_and_the_release_that_ended_it_whatever_the_threshold():
    addresses = [
        int(word, 16)
        for word in profile("--osrt-threshold=0", program("os_calls"), "contended").stdout.split()
    ]
    pairs = [
        ("pthread_mutex_lock", "pthread_mutex_unlock"),
        ("pthread_rwlock_rdlock", "pthread_rwlock_unlock"),
        ("sem_wait", "sem_post"),
        ("pthread_cond_clockwait", "pthread_cond_signal"),
        ("pthread_spin_lock", "pthread_spin_unlock"),
    ]
    calls = events("osrt")
    for address, names in zip(addresses, pairs):
        wait, release = (only(named(calls, name)) for name in names)
        assert int(wait["address"], 16) == int(release["address"], 16) == address
        assert wait["TID"] != release["TID"]
        assert wait["Start (ns)"] < release["Start (ns)"] < wait["End"]
    assert [int(row["address"], 16) for row in named(calls, "pthread_barrier_wait")] == [addresses[5]] * 2
    ends = [only(named(calls, "pthread_create")), *events("thread"), only(named(calls, "pthread_join"))]
    assert [row["thread"] for row in ends] == [ends[0]["thread"]] * 4

    profile("--osrt-threshold=1000s", program("os_calls"), "contended")
    assert {row["Name"] for row in events("osrt")} == {
        "pthread_barrier_wait",
        "pthread_create",
        "pthread_join",
        *(pair[1] for pair in pairs),
    }


def test_free_locks_leave_no_events():
    profile("--osrt-threshold=0", program("os_calls"), "uncontended")
    assert events("osrt") == []


def test_calls_have_their_descriptors_bytes_and_errors():
    file, child = map(int, profile("--osrt-threshold=0", program("os_calls"), "io").stdout.split())
    calls = events("osrt")
    sizes = {
        "write": 4321,
        "pread": 4000,
        "fread": 300,
        "send": 77,
        "recv": 77,
        "mmap": 123456,
        "munmap": 123456,
    }
    assert {name: only(named(calls, name))["bytes"] for name in sizes} == sizes
    assert only(named(calls, "write"))["fd"] == file
    assert [(row["fd"], row.get("error")) for row in named(calls, "open")] == [(file, None), (-1, 2)]
    results = {"poll": 1, "select": 0, "epoll_wait": 0, "fork": child, "waitpid": child}
    assert {name: only(named(calls, name))["result"] for name in results} == results
    assert only(named(calls, "nanosleep"))["Duration (ns)"] >= 30e6
    replaced = only(named(calls, "execlp"))
    assert (replaced["PID"], replaced["State"]) == (child, "")


def test_the_threshold_leaves_out_short_calls():
    profile("--osrt-threshold", 20000000, program("os_calls"), "io")
    long_calls = [row for row in events("osrt") if row["Name"] not in ("fork", "execlp")]
    assert named(long_calls, "nanosleep")
    assert min(row["Duration (ns)"] for row in long_calls) >= 20e6


def test_the_example_shows_its_lock():
    profile(BUILD / "examples/contended_cache")
    assert range_counts() == {":request": 400, ":wait for the cache": 400, ":render": 400, ":fetch": 300}
    assert table("osrt_sum")[0]["Name"] == "pthread_mutex_lock"
    assert sorted(row["Name"] for row in table("thread_list")[1:]) == [
        f"worker {number}" for number in range(4)
    ]


def test_c11_threads():
    profile("--osrt-threshold=0", program("os_calls"), "c11")
    calls = events("osrt")
    assert only(named(calls, "mtx_lock"))["address"] == only(named(calls, "mtx_unlock"))["address"]
    assert only(named(calls, "thrd_create"))["thread"] == only(named(calls, "thrd_join"))["thread"]


def test_names_survive_a_full_shared_file():
    profile(program("nvtx_calls"), "many-strings")
    assert range_counts() == {f":registered {number}": 1 for number in range(100000)}
    mark = events("nvtx")[-1]
    assert mark["Domain"] == "a late domain with a long name"
    assert mark["category_name"] == "a late category with a long name"
    assert only(table("thread_list"))["Name"].startswith("a late thread")


def test_another_nvtx_tool_in_the_job_is_reported():
    profile("env", "NVTX_INJECTION64_PATH=/no/such/tool", program("nvtx_calls"), "attributes")
    assert diagnostics() == {"nvtx_displaced": 1}
