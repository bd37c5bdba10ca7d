import pytest

from opfarm_runner.runtimes.paddle.lowering import steps_of


def line(result, name, operands, backend):
    key = f'kernel_key:<backend:{backend}|layout:NCHW|dtype:float32>,kernel_name:"{name}"'
    return f'    (%{result}) = "{name}(phi_kernel)" ({operands}) {{{key}}} : () -> tensor<4xf32>\n'


DATA, RSQRT = line(0, "data", "", "Undefined"), line(1, "rsqrt", "%0", "CPU")
FETCH = line(2, "fetch", "%1", "CPU")


def lowered(*lines):
    return f"IR after lowering = {{\n{''.join(lines)}}}\n"


def test_a_lowered_program_gives_its_kernels_and_their_places():
    [step] = steps_of(lowered(DATA, RSQRT, FETCH))
    assert (step.kernel, step.dtype, step.on_host) == ("rsqrt", "float32", True)


def test_a_kernel_on_the_host_is_seen_inside_a_loop():
    loop = [
        '    (%1) = "pd_op.while" (cond=%0, inputs=%0) {\n    ^%arg_0 {stop_gradient:true}\n',
        line(3, "remainder", "%arg_0", "CPU"),
        '    () = "cf.yield" [id:9] (%0, %3) {origin_id:6} : (tensor<b>, tensor<4xf32>) ->\n}\n',
    ]
    [step] = steps_of(lowered(DATA, *loop, FETCH))
    assert (step.kernel, step.on_host) == ("remainder", True)


@pytest.mark.parametrize(
    "printed",
    [
        "",
        lowered(DATA, RSQRT),
        lowered(DATA, RSQRT.replace("backend:", "device="), FETCH),
        lowered(DATA, "    a line of a new kind\n", RSQRT, FETCH),
        lowered(RSQRT, FETCH),
    ],
    ids=["nothing", "no output", "a new key", "a new line", "a value from nowhere"],
)
def test_a_form_that_is_not_known_tells_no_placement(printed):
    assert steps_of(printed) is None
