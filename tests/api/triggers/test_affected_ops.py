from dataclasses import replace

import pytest

from opfarm_api.ci.triggers.affected_ops import MAX_FILES_READ, Changes, choose
from opfarm_api.ci.triggers.kernel_sources import registered_kernels
from opfarm_models.messages.forges import ForgeSettings
from opfarm_models.messages.patterns import path_matches
from opfarm_ops.catalog import load_catalog
from tests.support.gate import kernel_file
from tests.support.standin import SOURCE

EVERY_OP = None
_OPS = """add acosh assign_value cast cos exp norm one_hot rsqrt sin softmax tan tanh tril triu
    unit_norm""".split()  # noqa: SIM905
# Without the many other ops that are made of these kernels.
CATALOG = replace(load_catalog(), ops={name: load_catalog().ops[name] for name in _OPS})
OWN_KERNELS = {op: {op} for op in _OPS}


def ops_of(*paths, texts=("",), **settings):
    forge = ForgeSettings(kind="github", path="lab/kernels", **settings)
    changes = Changes(list(paths), read=lambda path: list(texts), outlines=lambda is_wanted: {})
    return choose(CATALOG, forge, changes, lambda: OWN_KERNELS).ops


@pytest.mark.parametrize(
    ("path", "ops"),
    [
        ("operators/elementwise/elementwise_add_op_npu.cc", {"add"}),
        ("tests/unittests/test_cast_op.py", {"cast"}),
        ("tests/unittests/test_assign_value_op_npu.py", {"assign_value"}),
        ("tests/test_one_hot_v2_op_npu_eager.py", {"one_hot"}),
        ("kernels/rsqrt_kernel.cc", {"rsqrt"}),
        ("kernels/gpu/Rsqrt_Grad_Kernel.cu", {"rsqrt"}),
        ("lite/kernels/arm/tanh_compute_test.cc", {"tanh"}),
        ("kernels/tril_triu_kernel.cc", {"tril", "triu"}),
        ("tests/test_norm_op_npu.py", {"norm", "unit_norm"}),
        ("README.md", set()),
        ("backends/npu/LICENSE", set()),
        ("docs/conf.py", set()),
        ("kernels/add_on_kernel.cc", EVERY_OP),
        ("common/complex.h", EVERY_OP),
        ("kernels/funcs/slice_utils.h", EVERY_OP),
        ("tests/op_test.py", EVERY_OP),
        ("CMakeLists.txt", EVERY_OP),
        ("third_party/Paddle", EVERY_OP),
    ],
)
def test_a_files_name_chooses_its_ops(path, ops):
    assert ops_of(path) == ops


def test_a_file_chooses_the_ops_of_the_kernels_that_it_registers_or_used_to():
    texts = [kernel_file("rsqrt", "tanh_double_grad", "no_op_has_this"), kernel_file("add_raw")]
    assert ops_of("kernels/activation_kernel.cc", texts=texts) == {"rsqrt", "tanh", "add"}
    assert ops_of("kernels/cast_kernel.cc", texts=[kernel_file("exp")]) == {"cast", "exp"}


def test_one_file_in_doubt_runs_everything():
    assert ops_of("test_cast_op.py", "runtime/stream.cc") is EVERY_OP
    assert ops_of("kernels/cast_kernel.cc", texts=[]) is EVERY_OP
    assert ops_of(*(f"{n}/cast_kernel.cc" for n in range(MAX_FILES_READ + 1))) is EVERY_OP


def test_a_projects_rules_add_ops_and_come_before_what_it_ignores():
    settings = {
        "rules": [{"paths": ["funcs/trig*", "*_op.py"], "ops": ["elementwise_add", "acos?"]}],
        "ignore": ["funcs/", "backends/mlu/**"],
    }
    assert ops_of("funcs/trig.h", **settings) == {"add", "acosh"}
    assert ops_of("test_cast_op.py", **settings) == {"add", "acosh", "cast"}
    assert ops_of("funcs/log.h", "backends/mlu/a/cast_kernel.cc", **settings) == set()


@pytest.mark.parametrize(
    "glob", ["npu/", "./npu/*", "/npu/**/*.cc", "npu\\a.cc", "a.cc", "**/a.cc"]
)
def test_a_glob_works_as_people_write_it(glob):
    assert path_matches("npu/a.cc", [glob])
    assert not path_matches("mlu/b.cc", [glob])


@pytest.mark.parametrize(
    ("source", "kernels"),
    [
        ("PD_REGISTER_KERNEL (\r\n    rsqrt,\r\n    CPU, ALL_LAYOUT, K, float) {}", {"rsqrt"}),
        ("REGISTER_LITE_KERNEL(tanh, kARM)\nREGISTER_OP_NPU_KERNEL(cast, K);", {"tanh", "cast"}),
        ("// PD_REGISTER_KERNEL(a, CPU)\n/* PD_REGISTER_KERNEL(b, CPU)\n*/", set()),
        (
            "#define PD_REGISTER_ACTIVATION_KERNEL(name, func) \\\n"
            "  PD_REGISTER_KERNEL(name, CPU, ALL_LAYOUT, func) {}\n"
            "PD_REGISTER_ACTIVATION_KERNEL(sin, SinKernel)",
            {"sin"},
        ),
        ((SOURCE / "elementwise_kernel.cc").read_text(), None),
    ],
    ids=["spaced", "older", "comments", "plain macro", "hiding macro"],
)
def test_registrations_are_read_from_a_source(source, kernels):
    assert registered_kernels(source) == kernels
