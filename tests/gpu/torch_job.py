"""PyTorch jobs that print their result as JSON. Usage: torch_job.py train [profiled] | graph | collectives"""

import contextlib
import json
import os
import sys
import time

import torch
from torch import distributed, nn
from torch.cuda import nvtx

DEVICE = "cuda"


def train(profiled=None):
    torch.manual_seed(1)
    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10)).to(
        DEVICE
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.randn(64, 3, 32, 32).to(DEVICE), torch.randint(10, (64,)).to(DEVICE)

    def steps(count):
        for _ in range(count):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
        return loss.item()

    steps(3)
    with torch.profiler.profile() if profiled else contextlib.nullcontext() as profiler:
        start = time.monotonic()
        with nvtx.range("steps"):
            result = {"loss": steps(20), "seconds": time.monotonic() - start}
    if profiled:
        profiler.export_chrome_trace("torch.json")
        with open("torch.json") as trace:
            result["kernels"] = sum(event.get("cat") == "kernel" for event in json.load(trace)["traceEvents"])
    return result


def graph():
    values = torch.zeros(1000, device=DEVICE).add_(1)
    recorded = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recorded), nvtx.range("captured"):
        values.add_(1)
    for _ in range(5):
        recorded.replay()
    return {"value": values[0].item()}


def communicate(rank, ranks):
    torch.cuda.set_device(rank)
    store = f"file://{os.getcwd()}/store"
    distributed.init_process_group("nccl", init_method=store, rank=rank, world_size=ranks)
    values = torch.ones(1_000_000, device=DEVICE)
    distributed.all_reduce(values)
    # A group of sends and receives, which takes a kernel even with one rank.
    sizes = [len(values) // ranks] * ranks
    distributed.all_to_all_single(torch.empty_like(values), values, sizes, sizes)
    torch.cuda.synchronize()
    distributed.destroy_process_group()


def collectives():
    ranks = min(torch.cuda.device_count(), 2)
    torch.multiprocessing.spawn(communicate, (ranks,), ranks)
    return {"ranks": ranks}


if __name__ == "__main__":
    print(
        json.dumps({"train": train, "graph": graph, "collectives": collectives}[sys.argv[1]](*sys.argv[2:]))
    )
