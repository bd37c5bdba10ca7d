from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_workers.devices.npu_smi import ChipStatus, NpuSmiError, parse_map, parse_status
from tests.support.npu_smi import LAYOUTS

TABLE = (LAYOUTS / "910b.txt").read_text()


def status_of(layout):
    return parse_status((LAYOUTS / f"{layout}.txt").read_text())


def test_processes_belong_to_their_chip_and_are_not_read_as_chips():
    status = status_of("910b")
    assert status.driver == "24.1.rc3"
    assert list(status.chips) == [(2, 0), (3, 0), (4, 0), (5, 0), (6, 0)]
    assert status.chips[4, 0] == ChipStatus("910B3", "OK", 41234, 65536, (7001, 7002))
    assert status.chips[6, 0] == ChipStatus("910B3", "Alarm", 3299, 65536, ())


def test_a_first_generation_chips_memory_is_its_hbm_and_not_its_ddr():
    assert status_of("910a").chips[0, 0] == ChipStatus("910B", "OK", 6, 32768, ())


def test_an_a3_card_has_two_chips_and_a_process_is_on_only_one():
    chips = status_of("a3").chips
    assert {address: chip.processes for address, chip in chips.items()} == {
        (2, 0): (),
        (2, 1): (),
        (3, 0): (),
        (3, 1): (880042,),
    }


def test_a_310p_host_has_sparse_card_ids_and_dense_logical_ones():
    logical = parse_map((LAYOUTS / "310p-map.txt").read_text())
    assert logical == {(1280, 0): 0, (1280, 1): 1, (33024, 0): 2}
    assert status_of("310p").chips.keys() == logical.keys()


def test_an_a3_maps_physical_id_is_not_taken_for_the_logical_one():
    logical = parse_map((LAYOUTS / "a3-map.txt").read_text())
    assert logical == {(2, 0): 0, (2, 1): 1, (3, 0): 2, (3, 1): 3}


def test_a_map_without_logical_ids_gives_none():
    assert parse_map("\tNPU ID\tSlot ID\tChip ID\tChip Phy-ID\tChip Name\n\t0\t4\t0\t0\tX\n") == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "       "),
        lambda text: text.replace("Alarm", "\x1b[31mAlarm\x1b[0m"),
        lambda text: text.replace("7800  ", "7800 | NA"),
        lambda text: f"{text}[WARNING]The driver package may not be completely installed\n",
    ],
    ids=["crlf", "wider", "coloured", "fifth column", "trailing warning"],
)
def test_the_same_table_reads_the_same_however_it_is_printed(change):
    assert parse_status(change(TABLE)) == parse_status(TABLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dcmi module initialize failed. ret is -8005", "ret is -8005"),
        ("", "printed nothing"),
        ("\n".join(TABLE.splitlines()[:7]), "cut off"),
        (TABLE.replace("2     910B3", "2   | 910B3"), "layout not known"),
    ],
    ids=["failure", "empty", "cut", "another family"],
)
def test_output_that_cannot_be_trusted_is_refused_with_the_cause(text, cause):
    with pytest.raises(NpuSmiError, match=cause):
        parse_status(text)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, len(TABLE)), st.integers(0, 300), st.text("|0123456789 /\nOK²", max_size=20))
def test_damaged_output_is_read_or_refused_but_never_crashes_the_parser(at, length, noise):
    with suppress(NpuSmiError):
        assert parse_status(TABLE[:at] + noise + TABLE[at + length :]).chips
