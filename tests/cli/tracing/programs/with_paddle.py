"""Each part uses shapes of its own, by which the tests find its calls."""

import multiprocessing
import pickle
import threading
import traceback

import paddle
from paddle import nn


class Samples(paddle.io.IterableDataset):
    def __iter__(self):
        yield paddle.ones([21]).cosh().numpy()


def in_child():
    paddle.tanh(paddle.ones([13]))


paddle.seed(1)
layer = nn.Linear(3, 5)
rate = paddle.optimizer.lr.ExponentialDecay(0.1, 0.9)
optimizer = paddle.optimizer.SGD(rate, parameters=layer.parameters())
data = paddle.randn([30, 2, 3])
for step in range(30):
    loss = layer(data[step] + 1).sum() * (1 + step / 7)
    loss.backward()
    optimizer.step()
    rate.step()
print(repr(float(loss)))

layer(paddle.ones([7, 3]))
paddle.ones([20])[1:].clone()
for norm in (nn.BatchNorm(22), nn.BatchNorm2D(22)):
    norm(paddle.ones([2, 22, 1, 2]))
paddle.ones([4, 6]).T.exp()
paddle.ones([8]).add_(paddle.ones([8]))
paddle.ones([2, 9]).reshape(paddle.to_tensor([3, 6]))
nn.functional.embedding(paddle.to_tensor([7, 7, 3]), paddle.ones([11, 2]))
nn.Linear(1, 2, nn.initializer.Assign([[271828.5, 1.0]]))
paddle.to_tensor([271828.5, 314159.5])[[1, 0, 1]]
paddle.nn.functional.max_unpool1d(paddle.ones([1, 1, 2]), paddle.to_tensor([[[0, 2]]], "int32"), 2)
paddle.ones([17]).numel(), paddle.ones([17]).shape, paddle.ones([17]).contiguous()
print(pickle.loads(pickle.dumps(nn.functional.relu)) is nn.functional.relu)
for is_whole in (True, False):
    print(paddle.jit.to_static(nn.Sequential(nn.Softsign()), full_graph=is_whole)(data[0, :1]))

for worker in (threading.Thread, multiprocessing.get_context("fork").Process):
    child = worker(target=in_child)
    child.start()
    child.join()

for batch in paddle.io.DataLoader(Samples(), num_workers=1, use_shared_memory=False):
    batch.cos()

try:
    paddle.ones([2, 3]).reshape([5])
except Exception as error:
    print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
