"""What the docs call train.py: a loop whose loader is slower than its model."""

import time

import torch


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 120

    def __getitem__(self, index):
        time.sleep(0.002)
        return torch.rand(64)


model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.utils.data.DataLoader(Slow(), batch_size=6, num_workers=1):
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()
