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
