"""Calls that the catalog has under other names, each of which a case must stand for."""

import numpy as np
import paddle
from paddle import nn

x, y = paddle.rand([4, 6]), paddle.to_tensor(np.ones((4, 6), "float32"))
paddle.to_tensor([1, 2], "uint8"), paddle.to_tensor(x, "float64"), paddle.zeros([2])
x + 1, 1 - x, x * 2, 2 / x, x**2, x // 2, x % 2, x < 1, x @ y.T, x[None], x[x > y]
x.clone(), x.T.contiguous(), x.topk(2), x.split([1, 3]), paddle.sigmoid(x)
y[0] = 1.0
y.fill_(2), y.zero_(), y.add_(x)
nn.Conv2D(4, 4, 3, groups=4)(paddle.rand([1, 4, 5, 5]))
