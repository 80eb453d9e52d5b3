"""A few steps of training. Usage: torch_training.py [profiled]"""

import contextlib
import sys

import torch


class Failing(torch.nn.Module):
    def forward(self):
        raise ValueError


torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with contextlib.suppress(ValueError):
    Failing()()
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profiler:
    for _ in range(5):
        with torch.profiler.record_function("step"):
            optimizer.zero_grad()
            loss = model(torch.ones(8, 64)).sum()
            loss.backward()
            optimizer.step()
print(loss.item(), getattr(sys.modules.get("sitecustomize"), "OWNER", None))
if profiler:
    print(sum(event.name == "aten::addmm" for event in profiler.events()))
