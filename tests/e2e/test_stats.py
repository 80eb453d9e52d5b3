"""Reports, formats, outputs and filters, on exports small enough to work out by hand."""

import csv
import io
import json
import random
import re
from pathlib import Path

import pytest
from exports import COPIES, KERNELS, Export, global_id
from support import diagnostics, events, only, range_counts, table, timeloom

pytestmark = pytest.mark.readers

T = "Time (%),Total Time (ns)"
S = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"


def prefixed(prefix):
    return ",".join(prefix + column for column in S.split(","))


HEADERS = {
    "cuda_api_sum cudaapisum osrt_sum osrtsum api_sum": f"{T},Num Calls,{S},Name",
    "cuda_gpu_kern_sum gpukernsum gpu_kern_sum": f"{T},Instances,{S},Name",
    "cuda_gpu_kern_gb_sum": f"{T},Instances,{S},GridXYZ,BlockXYZ,Name",
    "cuda_gpu_mem_time_sum gpumemtimesum gpu_mem_time_sum": f"{T},Count,{S},Operation",
    "cuda_gpu_mem_size_sum gpumemsizesum gpu_mem_size_sum": "Total (MB),Count,"
    f"{S.replace('ns', 'MB')},Operation",
    "gpumemsum": "Total Time (ns),Count,Avg Size (B),Total (MB),Throughput (GB/s),Operation",
    "cuda_gpu_sum gpusum cuda_api_gpu_sum apigpusum": f"{T},Instances,{S},Category,Operation",
    "cuda_gpu_trace gputrace gpu_trace": "Start (ns),Duration (ns),CorrId,GrdX,"
    "GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),"
    "DymSMem (MB),Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,GreenCtx,Strm,Name",
    "cuda_api_trace cudaapitrace": "Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid,T-Pri,Thread Name",
    "cuda_kern_exec_trace kernexectrace": "API Start (ns),API Dur (ns),"
    "Queue Start (ns),Queue Dur (ns),Kernel Start (ns),"
    "Kernel Dur (ns),Total Dur (ns),PID,TID,DevId,API Function,GridXYZ,BlockXYZ,Kernel Name",
    "cuda_kern_exec_sum kernexecsum": "PID,TID,DevId,Count,QCount,"
    f"{','.join(map(prefixed, 'TAQK'))},API Name,Kernel Name",
    "nvtx_sum nvtxsum": f"{T},Instances,{S},Style,Range",
    "nvtx_pushpop_sum nvtxppsum nvtx_startend_sum nvtxsesum": f"{T},Instances,{S},Range",
    "nvtx_pushpop_trace nvtxpptrace": "Start (ns),End (ns),Duration (ns),"
    "DurChild (ns),DurNonChild (ns),Name,PID,TID,Lvl,"
    "NumChild,RangeId,ParentId,RangeStack,NameTree",
    "nvtx_kern_sum nvtxkernsum": f"NVTX Range,Style,PID,TID,NVTX Inst,Kern Inst,"
    f"Total Time (ns),{S},Kernel Name",
    "nvtx_gpu_proj_sum": "Range,Style,Total Proj Time (ns),Total Range Time (ns),Range Instances,"
    f"{prefixed('Proj ')},Total GPU Ops,Avg GPU Ops,Avg Range Lvl,Avg Num Child",
    "nvtx_gpu_proj_trace nvtxgpuproj": "Name,Projected Start (ns),"
    "Projected Duration (ns),Orig Start (ns),Orig Duration (ns),"
    "Style,PID,TID,NumGPUOps,Lvl,NumChild,RangeId,ParentId,RangeStack",
    "gpu_time_sum": "PID,Device,Span (ns),Compute (ns),Exposed Comm (ns),Exposed Memory (ns),"
    "Idle (ns),Comm Overlap (%)",
    "um_cpu_page_faults_sum": "CPU Page Faults,CPU Instruction Address",
}


@pytest.fixture
def steps():
    """Four steps of 1000 ns. Each launches a kernel that runs long after it, and the first also copies."""
    export = Export()
    for step, length in enumerate([100, 200, 300, 1001]):
        start = 1000 + 2000 * step
        export.range(start, start + 1000, "step")
        export.range(start + 50, start + 400, f"op {step}")
        export.call(start + 100, start + 150, step + 1)
        names = {"shortName": export.string("gemm"), "mangledName": export.string("_Z4gemm")}
        export.kernel(
            start + 10000, start + 10000 + length, step + 1, "gemm<1>()", gridX=16, gridY=2, gridZ=1, **names
        )
    export.call(1500, 1600, 9, "cudaMemcpyAsync_v3020", returnValue=1)
    export.add(
        COPIES,
        start=1700,
        end=3700,
        correlationId=9,
        globalPid=global_id(10),
        bytes=5000000,
        copyKind=1,
        srcKind=0,
        dstKind=2,
    )
    return export.save()


def printed(*arguments):
    return timeloom("stats", *arguments).stdout


@pytest.mark.parametrize("names", HEADERS)
def test_headers_under_old_and_new_names(steps, names):
    for name in names.split():
        assert printed("-r", name, "-f", "csv", steps).splitlines()[0] == HEADERS[names]


def test_every_listed_report_runs_in_every_format(steps):
    names = re.findall(r"^[* ] (\w+) ", printed("--help-reports"), re.MULTILINE)
    assert len(names) > 30
    for layout in ["column", "table", "csv", "tsv", "json", "hdoc", "htable", "markdown"]:
        timeloom(
            "stats",
            "-r",
            ",".join(names),
            "-f",
            layout,
            "-o",
            layout,
            "--percentiles=90",
            "--fold-names",
            steps,
        )
        assert len(list(Path().glob(f"{layout}_*"))) == len(names)
    for name in names:
        header = Path(f"csv_{name}.csv").read_text().splitlines()[0].split(",")
        assert all(f"  {column}\n" in printed("--help-reports", name) for column in header[:2])
        assert all(list(row) == header for row in json.loads(Path(f"json_{name}.json").read_text()))


def test_arithmetic_percentiles_and_units(steps):
    assert (
        printed("-r", "gpukernsum", "-f", "csv:nohdr", "--percentiles", "25,90", steps)
        == "100.0,1601,4,400.3,250.0,100,1001,408.7,175.0,790.7,gemm<1>()\n"
    )
    row = only(table("cuda_gpu_kern_sum", steps, "--timeunit", "usec"))
    assert (row["Total Time (us)"], row["Med (us)"]) == (1.601, 0.25)
    assert (
        printed("-r", "gpumemsum", "-f", "tsv:nohdr", steps)
        == "2000\t1\t5000000.0\t5.000\t2500.000\t[CUDA memcpy HtoD]\n"
    )
    copy = table("cuda_gpu_trace", steps)[0]
    assert [copy[key] for key in ("SrcMemKd", "DstMemKd", "GrdX", "Throughput (MB/s)", "Name")] == [
        "Pageable",
        "Device",
        None,
        2500000,
        "[CUDA memcpy Host-to-Device]",
    ]
    assert [row["Category"] for row in table("cuda_api_gpu_sum", steps)] == [
        "MEMORY_OPER",
        "CUDA_KERNEL",
        "CUDA_API",
        "CUDA_API",
    ]


def test_kernel_names(steps):
    assert only(table("cuda_gpu_kern_sum:base", steps))["Name"] == "gemm"
    assert only(table("cuda_gpu_kern_sum:mangled", steps))["Name"] == "_Z4gemm"
    assert [row["Name"] for row in table("cuda_gpu_kern_sum:nvtx-name:base", steps)] == [
        f"op {step}/gemm" for step in (3, 2, 1, 0)
    ]
    assert only(table("cuda_gpu_kern_gb_sum", steps))["GridXYZ"].split() == ["16", "2", "1"]
    assert range_counts(steps, "--fold-names") == {":step": 4, ":op #": 4}
    assert only(table("cuda_gpu_kern_sum", steps, "--fold-names"))["Name"] == "gemm<1>()"


def test_filters(steps):
    assert range_counts(steps, "--filter-time", "3.5us/5100") == {":step": 2, ":op 2": 1}
    assert range_counts(steps, "--filter-nvtx", "step") == {":step": 1, ":op 0": 1}
    assert only(table("cuda_gpu_kern_sum", steps, "--filter-nvtx", "step@*/2"))["Total Time (ns)"] == 300
    assert only(table("cuda_kern_exec_trace", steps, "--filter-time", "17000/"))["API Start (ns)"] == 7100
    assert range_counts(steps, "--filter-nvtx", ":step/1") == {":step": 1, ":op 1": 1}
    assert "Did you mean step?" in timeloom("stats", "--filter-nvtx", "stpe", steps, code=1).stderr
    assert "/3" in timeloom("stats", "--filter-nvtx", "step/4", steps, code=1).stderr


def test_with_no_report_named_those_with_data_are_printed(steps):
    assert re.findall(r"\((\w+)\):", printed(steps)) == [
        "nvtx_sum",
        "cuda_api_sum",
        "cuda_gpu_kern_sum",
        "cuda_gpu_mem_time_sum",
        "cuda_gpu_mem_size_sum",
        "gpu_time_sum",
    ]
    assert re.search(r" 4,000 +4 +1,000\.0 ", printed(steps))
    empty = timeloom("stats", "-r", "osrt_sum", "-f", "json", steps)
    assert json.loads(empty.stdout) == []
    assert "--trace=osrt" in empty.stderr
    assert timeloom("stats", "-q", "-r", "osrt_sum", steps).stderr == ""


def test_outputs(steps):
    expected = printed("-r", "nvtx_sum", "-f", "csv", steps)
    assert printed("-r", "nvtx_sum,cuda_gpu_kern_sum:base", "-o", ".", "--force-export=true", steps) == ""
    assert Path("export_nvtx_sum.csv").read_text() == expected
    assert Path("export_cuda_gpu_kern_sum_base.csv").exists()
    assert "--force-overwrite" in timeloom("stats", "-r", "nvtx_sum", "-o", ".", steps, code=1).stderr
    assert printed("-r", "nvtx_sum", "-f", "csv", "-o", ".,-", "--force-overwrite", steps) == expected
    assert printed("-r", "nvtx_sum", "-o", "@tee ;touch $HOME", steps) == expected
    assert Path(";touch").read_text() == Path("$HOME").read_text() == expected
    timeloom("stats", "-r", "nvtx_sum", "-o", "@false", steps, code=1)
    assert printed("-r", "nvtx_sum,gpukernsum", "-f", "hdoc", steps).count("<html") == 1


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-r", "cuda_gpu_kernsum"], "cuda_gpu_kern_sum"),
        (["-r", "nvtx_sum:base"], "nvtx_sum"),
        (["-r", "um_sum:rows=x"], "rows=N"),
        (["-f", "cvs"], "csv"),
        (["--timeunit=days"], "ms"),
        (["--percentiles=101"], "100"),
        (["--filter-time=5"], "START/END"),
        (["--reprot=x"], "--report"),
    ],
)
def test_a_wrong_call_says_what_is_right(steps, flags, advice):
    result = timeloom("stats", *flags, steps, code=2)
    assert advice in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("main_thread", ["silent", "in a condition wait", "asleep", "launching"])
def test_process_gives_a_range_what_was_launched_while_its_thread_waited(main_thread):
    export = Export()
    export.range(1000, 9000, "backward")
    export.range(1000, 9000, "other process", pid=20, tid=20)
    export.call(2000, 2100, 1, tid=11)
    export.kernel(3000, 3500, 1)
    if main_thread == "launching":
        for start in range(1100, 8900, 300):
            export.call(start, start + 50, start)
    elif main_thread != "silent":
        name = export.string("nanosleep" if main_thread == "asleep" else "pthread_cond_wait")
        export.add("OSRT_API", start=1100, end=8900, eventClass=27, globalTid=global_id(10, 10), nameId=name)
    file = export.save()
    waits = main_thread in ("silent", "in a condition wait")
    assert table("nvtx_gpu_proj_sum", file) == []
    assert (":process" in timeloom("stats", "-r", "nvtx_kern_sum", file).stderr) == waits
    found = [(row["Range"], row["Total Proj Time (ns)"]) for row in table("nvtx_gpu_proj_sum:process", file)]
    assert found == ([(":backward", 500)] if waits else [])


def test_nesting_and_projection_agree_with_a_plain_search():
    chance = random.Random(1)
    export = Export()
    ranges, launches = [], []

    def fill(start, end, tid, level):
        points = sorted(chance.sample(range(start + 1, end), min(end - start - 1, 6)))
        for first, last in zip(points[::2], points[1::2]):
            if level < 4 and chance.random() < 0.7:
                ranges.append((first, last, tid, level))
                export.range(first, last, "r", tid=tid)
                fill(first, last, tid, level + 1)
            else:
                launches.append((first, tid, chance.randrange(1, 10**6)))
                export.call(first, last, len(launches), tid=tid)
                export.kernel(launches[-1][2], launches[-1][2] + 5, len(launches))

    for tid in range(10, 20):
        fill(0, 10**6, tid, 0)
    expected = set()
    for start, end, tid, level in ranges:
        work = [time for launched, thread, time in launches if thread == tid and start < launched < end]
        if work:
            expected.add((start, tid, level, len(work), min(work), max(work) + 5 - min(work)))
    rows = table("nvtx_gpu_proj_trace", export.save())
    assert {
        tuple(
            row[key]
            for key in (
                "Orig Start (ns)",
                "TID",
                "Lvl",
                "NumGPUOps",
                "Projected Start (ns)",
                "Projected Duration (ns)",
            )
        )
        for row in rows
    } == expected
    assert all(row["RangeStack"].count(":") == row["Lvl"] + 1 for row in rows)


def test_untidy_records_are_counted_and_the_rest_loads():
    export = Export()
    for pid in (10, 20):
        export.call(100 * pid, 100 * pid + 10, 1, pid=pid, tid=pid)
        export.kernel(5000 + pid, 5100 + pid, 1, f"of {pid}", pid=pid)
    export.call(1002, 1008, 1, "cuLaunchKernel")
    export.call(7000, 7010, 1, "cudaLaunchKernelExC")
    export.kernel(7100, 7200, 1, "after a wrap")
    export.kernel(5010, 5110, 1, "of 10")
    export.kernel(0, 0, 2)
    export.kernel(None, "soon", 2)
    export.kernel(900, 800, 3)
    export.kernel("6000", 6050.0, 99, "orphan")
    export.range(10, None, "open")
    random.Random(1).shuffle(export.tables[KERNELS])
    file = export.save()
    assert diagnostics(file) == {
        "duplicate_records": 1,
        "untimed_records": 2,
        "reversed_records": 1,
        "work_without_launch": 1,
        "unfinished": 1,
    }
    assert sorted(row["Name"] for row in table("cuda_gpu_kern_sum", file)) == [
        "after a wrap",
        "of 10",
        "of 20",
        "orphan",
    ]
    launches = [
        (row["Kernel Name"], row["PID"], row["API Function"]) for row in table("cuda_kern_exec_trace", file)
    ]
    assert launches == [
        ("of 10", 10, "cudaLaunchKernel"),
        ("of 20", 20, "cudaLaunchKernel"),
        ("after a wrap", 10, "cudaLaunchKernelExC"),
    ]
    assert "left out" in timeloom("stats", "-q", "-r", "cuda_gpu_kern_sum", file).stderr


def test_the_oldest_schema_and_nvtx_details():
    export = Export("2.9.1")
    export.kernel(10, 20, 1, "k()")
    export.range(5, None, "library", eventType=75, domainId=1)
    export.range(6, None, "disk", eventType=33, domainId=1, category=4)
    export.range(7, None, "loader", eventType=39)
    export.range(
        10,
        90,
        None,
        textId=export.string("load"),
        eventType=60,
        domainId=1,
        category=4,
        color=0xFF0000FF,
        endGlobalTid=global_id(10, 12),
    )
    export.range(20, None, "done", eventType=34, doubleValue=0.5)
    file = export.save()
    assert only(table("cuda_gpu_kern_sum:mangled", file))["Name"] == "k()"
    assert range_counts(file) == {"library:load": 1}
    load, mark = events("nvtx", file)
    assert (load["category_name"], load["color"], load["end_thread"], mark["payload"]) == (
        "disk",
        "#ff0000ff",
        12,
        0.5,
    )
    assert table("thread_list", file)[0]["Name"] == "loader"


def test_page_faults_of_unified_memory():
    export = Export()
    process = global_id(10)
    for time, (address, kind, size) in enumerate(
        [(4096, 11, 2000000), (4096, 12, 1000000), (8192, 11, 500000)], 1
    ):
        export.add(
            COPIES,
            start=time * 1000,
            end=time * 1000 + 500,
            globalPid=process,
            bytes=size,
            copyKind=kind,
            virtualAddress=address,
        )
        export.add(
            "CUDA_UM_CPU_PAGE_FAULT_EVENTS",
            start=time,
            globalPid=process,
            address=address,
            CpuInstruction=export.string(f"f{address}"),
        )
    export.add(
        "CUDA_UM_GPU_PAGE_FAULT_EVENTS", start=1, end=2, globalPid=process, address=8192, numberOfPageFaults=7
    )
    file = export.save()

    def rows(report):
        return list(csv.reader(io.StringIO(printed("-r", report, "-f", "csv:nohdr", file))))

    assert rows("um_sum:rows=1") == [["0x1000", "2.000", "1.000", "2", "0", "3000000.000"]]
    assert rows("um_total_sum") == [["2.500", "1.000", "3", "7", "0x1000", "0x2000"]]
    assert rows("um_cpu_page_faults_sum") == [["2", "f4096"], ["1", "f8192"]]
