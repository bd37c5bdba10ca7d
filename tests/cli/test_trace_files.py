"""Trace files, as the tracer writes them and as people save, edit and join them."""

import pytest

from opfarm_cli import trace_files
from opfarm_cli.exits import CommandError
from opfarm_models.messages.traces import Trace, TracedCall, UnexpressedCall

RELU, ADD = "relu:float32(x=normal[2,3])", "add:float32(x=normal[2],y=normal[2])"
TRACE = Trace(
    name="net",
    runtime="paddle",
    version="3.3.1",
    calls=[TracedCall(case=RELU, count=1053), TracedCall(case=ADD)],
    unexpressed=[UnexpressedCall(call="paddle.foo(x='#')", count=3, reason="no op -- foo")],
)
TEXT = trace_files.text_of(TRACE)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "net.txt").write_bytes(text.encode(encoding))
        return trace_files.read(tmp_path / "net.txt")

    return read


def counts(trace):
    return {each.case: each.count for each in trace.calls}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8"),
        (TEXT.replace("\n", " \r\n\r\n"), "utf-16"),
        (f"# 模型\n{TEXT}".replace("calls: ", "calls："), "gbk"),
        (TEXT.replace("1053", "1,053").replace("# ", "#"), "utf-8-sig"),
        (TEXT.replace(RELU, f"# the stem\n{RELU}  # it's slow"), "utf-8"),
        (TEXT.replace(f"# calls: 1053\n{RELU}", f"{RELU} # calls: 1053"), "utf-8"),
        (TEXT.replace(" ", "\N{NO-BREAK SPACE}"), "utf-8"),
        (TEXT.replace("# calls: 1\n", ""), "utf-8"),
    ],
)
def test_a_trace_is_read_as_it_was_written(read, text, encoding):
    file = read(text, encoding)
    assert (file.traces, file.plain, list(file.lines)) == ([TRACE], [], [RELU, ADD])


@pytest.mark.parametrize("first", [TEXT, TEXT.strip(), f"{TEXT}\ufeff"])
def test_joined_traces_of_one_runtime_add_up(read, first):
    [trace] = read(first + TEXT).traces
    assert counts(trace) == {RELU: 2106, ADD: 2}
    assert [(each.count, each.reason) for each in trace.unexpressed] == [(6, "no op -- foo")]


def test_joined_files_keep_their_runtimes_and_plain_ids_apart(read):
    file = read(f"{ADD}\n{TEXT}{RELU}# opfarm trace 1: torch 2.13\n{RELU}\n")
    assert file.plain == [ADD]
    assert [(each.name, counts(each)) for each in file.traces] == [
        ("net-paddle", {RELU: 1054, ADD: 1}),
        ("net-torch", {RELU: 1}),
    ]


def test_the_count_of_an_id_that_is_commented_out_goes_to_no_other(read):
    [trace] = read(f"# opfarm trace 1: paddle\n# calls: 9\n# {RELU}\n{ADD}\n").traces
    assert counts(trace) == {ADD: 1}


def test_a_plain_file_has_no_trace_and_a_quoted_hash_is_no_comment(read):
    file = read(f"# calls: those of the stem\n\n{RELU} # why\nf:float32(s='#') # it's odd\n")
    assert (file.traces, file.lines) == ([], {RELU: 3, "f:float32(s='#')": 4})


def test_a_programs_words_stay_on_one_line(read):
    odd = UnexpressedCall(call="f('a -- b\n\u2028c')" + "x" * 2000, reason="one\ntwo")
    text = trace_files.text_of(TRACE.model_copy(update={"unexpressed": [odd]}))
    [back] = read(text).traces[0].unexpressed
    assert back.call.startswith("f('a - - b c')x")
    assert back.reason == "one two"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (TEXT.replace("trace 1", "trace 2"), "line 1: this trace has format 2.*upgrade opfarm"),
        (TEXT.replace("paddle 3.3.1", ""), "line 1: it names no runtime"),
        (TEXT.partition("\n")[2], "line 1: it counts calls, but no line `# opfarm trace 1"),
        (TEXT.replace(RELU, f"\x1b[1m{RELU}"), "line 3: an id holds no tab, colour code"),
        (TEXT.replace("1053", "0"), "line 2: cannot read 'calls: 0'"),
        (TEXT.replace("1053", "1.053"), "line 2: cannot read 'calls: 1.053'"),
    ],
)
def test_a_damaged_trace_is_refused_with_its_line(read, text, complaint):
    with pytest.raises(CommandError, match=complaint):
        read(text)
