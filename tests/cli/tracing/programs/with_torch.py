"""Each part uses shapes of its own, by which the tests find its calls."""

import threading
import traceback

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

torch.manual_seed(1)
layer = nn.Linear(3, 5)
optimizer = torch.optim.SGD(layer.parameters(), 0.1, momentum=0.5)
rate = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
for step in range(30):
    loss = layer(torch.randn(2, 3)).sum() * (1 + step / 7)
    loss.backward()
    optimizer.step()
    rate.step()
print(repr(loss.item()))

with torch.autocast("cpu", torch.bfloat16):
    layer(torch.ones(7, 3))
torch.ones(1, 4, 5, 6).permute(0, 3, 1, 2).exp()
torch.ones(2, 4, 6).transpose(0, 1).exp()
nn.functional.relu(torch.ones(8), inplace=True)
torch.tensor([271828.5, 314159.5])[[1, 0, 1]]
torch.ones(14).mul_(-1e-06)
torch.randint(0, 9, (6,))
torch.eye(3).to_sparse().abs()
torch.ones(1).expand(2**40)[:2]
nn.functional.scaled_dot_product_attention(*[torch.ones(2, 2, 64, 32)] * 3, dropout_p=0.5)
checkpoint(torch.sin, torch.ones(12, requires_grad=True), use_reentrant=True).sum().backward()
child = threading.Thread(target=lambda: torch.tanh(torch.ones(13)))
child.start()
child.join()

for batch in DataLoader(
    [0], shuffle=True, num_workers=1, collate_fn=lambda _: torch.ones(21).cosh()
):
    batch.cos()

encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
with torch.no_grad():
    x = torch.randn(2, 3, 8)
    print(encoder(x).tolist(), torch.jit.script(encoder)(x).tolist())
print(torch.compile(nn.Softsign(), backend="eager", fullgraph=True)(x).tolist())

try:
    torch.ones([2, 3]).reshape([5])
except Exception as error:
    print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
