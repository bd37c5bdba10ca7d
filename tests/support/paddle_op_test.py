"""Stands in for what PaddleCustomDevice's tests import from Paddle's sources and the NPU wheel.

It is enough to import those tests and run their `setUp`. It checks nothing, and `npu` is the CPU.
"""

import sys
import unittest
import urllib.request
from types import ModuleType, SimpleNamespace

import numpy as np
import paddle
from paddle.base import core, framework


class OpTest(unittest.TestCase):
    np_dtype_to_base_dtype = np_dtype_to_fluid_dtype = staticmethod(lambda array: array)

    @classmethod
    def setUpClass(cls):
        cls.dtype, cls.outputs = None, {}
        np.random.seed(0)


class CustomPlace:
    def __new__(cls, *_):
        return paddle.CPUPlace()


def to_bfloat16_bits(values, data_format="NCHW"):
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def from_bfloat16_bits(bits):
    return (np.asarray(bits).astype(np.uint32) << 16).view(np.float32)


def _refuse_download(url, *_):
    raise unittest.SkipTest(f"it would download {url}")


def install():
    urllib.request.urlretrieve = urllib.request.urlopen = _refuse_download
    op_test = {
        "OpTest": OpTest,
        "convert_float_to_uint16": to_bfloat16_bits,
        "convert_uint16_to_float": from_bfloat16_bits,
        "skip_check_grad_ci": lambda reason=None: lambda test: test,
        "_set_use_system_allocator": lambda value=None: None,
    }
    only_in_bodies = {
        "tests.op": ["Operator"],
        "paddle.base.op": ["Operator"],
        "tests.convert": ["get_params_for_net"],
        "tests.rnn_numpy": ["GRU", "LSTM"],
        "tests.utils": ["static_guard"],
    }
    modules = {name: dict.fromkeys(names) for name, names in only_in_bodies.items()}
    modules["op_test"] = modules["tests.op_test"] = op_test
    modules["paddle_custom_device"] = {"npu": SimpleNamespace(version=lambda: {"cann": "8.0"})}
    for name, members in modules.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members)
    for owner in (paddle, paddle.base, core):
        owner.CustomPlace = CustomPlace
    paddle.set_device = paddle.device.set_device = lambda name: paddle.CPUPlace()
    paddle.set_flags = paddle.framework.set_flags = framework.set_flags = lambda flags: None
    paddle.base.set_flags = paddle.set_flags
