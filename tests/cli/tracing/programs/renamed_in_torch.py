"""Calls that the catalog has under other names, each of which a case must stand for."""

import torch
from torch import nn

x, y = torch.rand(4, 6), torch.randn(4, 6)
torch.zeros(2), torch.ones(2), x.new_zeros(3), x.new_full((2,), 3.0), torch.rand_like(x)
x + 1, 1 - x, 2 / x, 2**x, x // 2, x.mm(y.t()), x[None], x[x > y], x.select(0, 1)
x.T.contiguous(), x.double(), x.repeat(1, 2), x.norm(), x.var(1), x.split(2)
x.max(), x.min(), x.amax(1), torch.max(x, y), nn.RMSNorm(6)(x)
y[0] = 1.0
y.fill_(2), y.zero_(), y.copy_(x), y.normal_(), y.uniform_()
