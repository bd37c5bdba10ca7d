import io
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from opfarm_models import junit
from opfarm_models.junit import JUnitReader
from opfarm_models.messages.suites import MAX_OUTPUT_CHARS
from opfarm_models.text_files import BadFileError

SAMPLES = Path(__file__).with_name("junit")
PYTEST = (SAMPLES / "pytest.xml").read_text("utf-8")


def read(content):
    return list(JUnitReader(io.BytesIO(content.encode() if isinstance(content, str) else content)))


def verdicts(sample):
    return {test.name: test.verdict for test in read((SAMPLES / sample).read_bytes())}


def test_it_reads_what_pytest_writes():
    tests = {re.split(r"::|\.", test.name)[-1]: test for test in read(PYTEST)}
    assert {name: test.verdict for name, test in tests.items()} == {
        **dict.fromkeys(["test_cast_op_npu", "test_axes", "test_check_grad", "test_twice"], "fail"),
        **dict.fromkeys(["test_big_shape", "test_expected"], "unsupported"),
        **dict.fromkeys(["test_check_output", "test_told"], "pass"),
        **dict.fromkeys(["test_broadcast[float16]", "test_broadcast[int64]"], "pass"),
    }
    assert tests["test_told"].properties == {"op": "rsqrt", "dtype": "fp64"}
    assert tests["test_check_grad"].message == "AssertionError: 梯度不一致: 0.5 != 0.25"
    assert "the plug-in did not load" in tests["test_cast_op_npu"].output


def test_it_reads_what_gtest_writes():
    assert verdicts("gtest.xml") == {
        "Rsqrt::fp32": "fail",
        **dict.fromkeys(["Rsqrt::DISABLED_fp64", "Cast::precision"], "unsupported"),
        **dict.fromkeys(["Rsqrt::fp16", "Small/Scale::bias/0"], "pass"),
        **dict.fromkeys(["Softmax/0::precision", "Softmax/1::precision"], "pass"),
    }


@pytest.mark.parametrize(
    ("sample", "crash", "timeout"),
    [("ctest-3.25.xml", "fail", "fail"), ("ctest-4.5.xml", "crash", "timeout")],
)
def test_it_reads_what_ctest_writes(sample, crash, timeout):
    expected = {"rsqrt": "pass", "cast": "fail", "matmulv2": crash, "max": crash}
    expected |= {"conv2d": timeout, "abs": "unsupported", "clip": "unsupported", "sum": "error"}
    assert verdicts(sample) == {f"test_{op}_op_npu": verdict for op, verdict in expected.items()}
    assert read((SAMPLES / sample).read_bytes())[0].output == "OK"


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [
        *[(name, "utf-8") for name in ("utf-8-sig", "utf-16", "gbk")],
        *[("gbk", "GB2312"), ("utf-16", "UTF-16"), ("utf-8", "GBK"), ("utf-8", "utf-16")],
        ("gbk", "rot13"),
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(encoding, declared):
    text = "\n" + PYTEST.replace('"utf-8"', f'"{declared}"').replace("\n", "\r\n")
    assert read(text.encode(encoding)) == read(PYTEST)


def test_big_endian_utf_16_is_read():
    assert read(f"\ufeff{PYTEST}".encode("utf-16-be")) == read(PYTEST)


def test_nested_suites_hand_down_their_properties_and_the_first_time():
    reader = JUnitReader(
        io.BytesIO(b"""<testsuites><testsuite name="npu" timestamp="2025-03-01T08:00:00+08:00">
        <properties><property name="op" value="add"/></properties>
        <testsuite name="half"><properties><property name="DType" value="fp16"/></properties>
        <testcase name="a" time="1,5"/></testsuite><testcase name="b" time="nan"/>
        </testsuite></testsuites>""")
    )
    assert [(test.name, test.properties, test.seconds) for test in reader] == [
        ("half::a", {"op": "add", "dtype": "fp16"}, 1.5),
        ("npu::b", {"op": "add"}, 0),
    ]
    assert reader.started_at == datetime(2025, 3, 1, tzinfo=UTC)


def test_colour_codes_are_dropped_wherever_a_chunk_ends(monkeypatch):
    text = "<testsuite><testcase name='a'><failure>\x1b[31m错&#27;[1m\0误&#x1B;[0m &amp;</failure>"
    for size in range(4, 24):
        monkeypatch.setattr(junit, "_CHUNK_CHARS", size)
        assert read(f"{text}</testcase></testsuite>")[0].output == "错误 &"


def test_only_the_end_of_a_long_output_is_kept():
    output = f"<system-out>{'x' * 2**20}end</system-out>"
    [test] = read(f"<testsuite><testcase name='a'>{output}</testcase></testsuite>")
    assert test.output.endswith("xend")
    assert len(test.output) <= MAX_OUTPUT_CHARS


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (" \n", "the file is empty"),
        ("\n\n<testsuite\nname='a'", "line 3: .*unclosed token"),
        ("<testsuite>\n</testcase>", "line 2: .*mismatched tag"),
        ("<html/>", "line 1: this is not JUnit XML"),
        ("<testsuite>" * 101, "nest over 100"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><testsuite name='&b;'/>", "entities"),
        ("<!DOCTYPE a SYSTEM 'other.dtd'><testsuite/>", "entities"),
        ("<testsuite>\n&b;</testsuite>", "line 2: .*undefined entity"),
        (b"<testsuite>\n\n\xff\xff</testsuite>", "it is not text in UTF-8"),
        *[
            ("<testsuite/>".encode(f"utf-16-{order}"), "UTF-16 with a BOM")
            for order in ("le", "be")
        ],
        (f"<testsuite>\n<testcase name='{'a' * 2**20}", "line 2: a tag .* is over"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_broken_file_is_refused_with_its_line_and_cause(content, complaint, monkeypatch):
    monkeypatch.setattr(junit, "MAX_TAG_BYTES", 2**19)
    with pytest.raises(BadFileError, match=complaint):
        read(content)
