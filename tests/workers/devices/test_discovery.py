import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from opfarm_models.messages.workers import Health
from opfarm_workers.devices import discovery
from opfarm_workers.devices.discovery import cpu_model, discover
from opfarm_workers.devices.driver_health import driver_health
from opfarm_workers.environments import Environment, read_interpreters
from opfarm_workers.errors import SetupError
from opfarm_workers.runners.env_vars import environment_for
from opfarm_workers.settings import WorkerSettings
from tests.support.npu_smi import MockNpuSmi


@pytest.fixture
def ascend_host(tmp_path, monkeypatch):
    """Discovers a host of a given layout. Surveying its interpreter is not the subject here."""
    environment = Environment("default", sys.executable, "3.11.0", ("onnxruntime",), {}, (), None)
    monkeypatch.setattr(discovery, "inspect_environment", lambda *_: environment)
    monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)

    def make(layout, prepare=lambda smi: None, **settings):
        smi = MockNpuSmi(tmp_path / "bin", layout)
        prepare(smi)
        monkeypatch.setenv("PATH", smi.path)
        return smi, discover(WorkerSettings(data_dir=tmp_path, **settings))

    return make


def state_of(device, *, shared=False, own_runners=0):
    state = driver_health(device.chip, since=time.time(), shared=shared, own_runners=own_runners)
    return state.health, state.reason


@pytest.mark.parametrize(
    ("layout", "model", "names"),
    [
        ("910a", "Ascend910B", ["npu0.0", "npu1.0"]),
        ("910b", "Ascend910B3", ["npu2.0", "npu3.0", "npu4.0", "npu5.0", "npu6.0"]),
        ("a3", "Ascend910_9382", ["npu2.0", "npu2.1", "npu3.0", "npu3.1"]),
        ("310p", "Ascend310P3", ["npu1280.0", "npu1280.1", "npu33024.0"]),
    ],
)
def test_each_chip_is_a_device_pinned_by_its_logical_id(ascend_host, layout, model, names):
    _, host = ascend_host(layout)
    assert [(chip.name, chip.model) for chip in host.chips] == [(name, model) for name in names]
    specs = [chip.spec_for(chip.frameworks[0], WorkerSettings(), Path()) for chip in host.chips]
    pins = [environment_for(spec, load_plugins=True)["ASCEND_RT_VISIBLE_DEVICES"] for spec in specs]
    assert pins == [str(logical) for logical in range(len(names))]
    assert not host.problems


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("3", ["npu3.0", "npu3.1"]),
        ("2.1, NPU3.0", ["npu2.1", "npu3.0"]),
        ("npu:0-2", ["npu2.0", "npu2.1"]),
        ("none", []),
    ],
)
def test_a_worker_can_be_limited_to_some_chips(ascend_host, typed, names):
    _, host = ascend_host("a3", chips=[typed])
    assert [chip.name for chip in host.chips] == names


def test_a_chip_that_is_not_there_is_refused_with_those_that_are(ascend_host):
    with pytest.raises(SetupError, match=r"no '7' here, only npu0\.0, npu1\.0"):
        ascend_host("910a", chips=["7"])


def test_the_operators_visible_devices_limit_the_worker(ascend_host, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "1,2")
    _, host = ascend_host("910b")
    assert [(chip.name, chip.index) for chip in host.chips] == [("npu3.0", 1), ("npu4.0", 2)]


def test_a_failing_npu_smi_leaves_the_cpu_and_says_why(ascend_host):
    _, host = ascend_host("910b", lambda smi: smi.say("dcmi module initialize failed. ret is -1"))
    assert (host.chips, len(host.cpu.frameworks)) == ([], 1)
    assert "dcmi module initialize failed" in host.problems[0]


def test_logical_ids_are_never_assumed_in_silence(ascend_host):
    _, host = ascend_host("310p", lambda smi: (smi.folder / "map.txt").write_text("Error"))
    assert [chip.index for chip in host.chips] == [0, 1, 2]
    assert "in the order of" in host.problems[0]


def test_a_chip_is_busy_or_quarantined_with_the_reason(ascend_host):
    _, host = ascend_host("910b")
    assert [state_of(chip) for chip in host.chips] == [
        (Health.HEALTHY, ""),
        (Health.HEALTHY, "npu-smi reports Warning"),
        (Health.BUSY, "in use by process 7001, 7002"),
        (Health.BUSY, "in use by a process that is not listed: 20480 MB is taken"),
        (Health.QUARANTINED, "npu-smi reports Alarm 80E01801 HBM fault"),
    ]


def show_in_use(smi, *used, total=65536):
    """A host of 910B chips with no table of processes, as some drivers print it."""
    chips = (
        f"| {card} 910B1 | OK | 90.0 45 0 / 0 |\n| 0 | 0:0{card}:0 | 0 0 / 0 {mb} / {total} |\n"
        for card, mb in enumerate(used, start=2)
    )
    smi.say("".join(chips))


@pytest.mark.parametrize(
    ("used", "total", "busy"),
    [
        ((4175, 4175, 4174), 65536, []),
        ((4175,), 32768, []),
        ((2703, 2621), 8192, []),
        ((7000, 7300), 65536, []),
        ((0, 4175), 65536, []),
        ((4175, 9000, 4174), 65536, ["npu3.0"]),
        ((12, 3000), 32768, ["npu3.0"]),
        ((30000, 30000), 65536, ["npu2.0", "npu3.0"]),
    ],
)
def test_a_chip_is_idle_whatever_its_driver_keeps(ascend_host, used, total, busy):
    _, host = ascend_host("910b", lambda smi: show_in_use(smi, *used, total=total))
    assert len(host.chips) == len(used)
    assert [chip.name for chip in host.chips if state_of(chip)[0] is not Health.HEALTHY] == busy


def test_a_lone_chip_is_compared_with_its_own_past(ascend_host):
    smi, host = ascend_host("910b", lambda smi: show_in_use(smi, 4175))
    healths = []
    for used in (9000, 0, 4400):
        show_in_use(smi, used)
        healths.append(state_of(host.chips[0])[0])
    assert healths == [Health.BUSY, Health.HEALTHY, Health.HEALTHY]


def test_a_slots_own_runners_do_not_make_its_chip_busy(ascend_host):
    _, host = ascend_host("910b")
    two_listed, memory_only, sick = host.chips[2:]
    assert state_of(two_listed, own_runners=2)[0] is Health.HEALTHY
    assert state_of(two_listed, own_runners=1) == (
        Health.BUSY,
        "in use by process 7001, 7002, of which this worker has at most 1",
    )
    assert state_of(memory_only, own_runners=1)[0] is Health.HEALTHY
    assert state_of(sick, own_runners=2)[0] is Health.QUARANTINED


def test_sharing_admits_a_busy_chip_but_not_a_sick_one(ascend_host):
    _, host = ascend_host("910b")
    healths = [state_of(chip, shared=True)[0] for chip in host.chips]
    assert healths == [Health.HEALTHY] * 4 + [Health.QUARANTINED]


@pytest.mark.parametrize(
    ("old", "new", "health"),
    [
        ("OK     ", "Critical", Health.QUARANTINED),
        ("OK     ", "UNKNOWN", Health.QUARANTINED),
        ("| 0     910B", "| 9     910B", Health.QUARANTINED),
        ("|", "the device is used. ret is -8020", Health.BUSY),
    ],
)
def test_a_change_is_seen_at_the_next_reading(ascend_host, old, new, health):
    smi, host = ascend_host("910a")
    assert state_of(host.chips[0])[0] is Health.HEALTHY
    smi.change(old, new)
    assert state_of(host.chips[0])[0] is health


def test_slots_share_a_reading_and_never_run_npu_smi_together(ascend_host):
    smi, host = ascend_host("a3")
    before, since = smi.calls.count("info"), time.time()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda one: driver_health(one.chip, since=since, shared=False), host.chips))
    assert smi.calls.count("info") == before + 1
    assert not smi.overlapped


def test_a_broken_interpreter_is_refused_and_the_others_are_kept(tmp_path):
    broken = tmp_path / "python"
    broken.write_text("#!/bin/sh\necho 'libpython3.9.so: cannot open' >&2\nexit 127\n")
    broken.chmod(0o755)
    pythons = [f"old={broken}", f"new={sys.executable}"]
    host = discover(WorkerSettings(data_dir=tmp_path, python=pythons, chips=["none"]))
    assert "paddle in new" in map(str, host.cpu.frameworks)
    [problem] = host.problems
    assert "environment old is refused" in problem
    assert "libpython3.9.so" in problem


def test_an_environment_is_named_by_its_interpreter_or_its_folder(tmp_path):
    python = tmp_path / "my env, 飞桨" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    flags = WorkerSettings(python=[str(python), f"lite = {python.parents[1]}"]).python
    assert read_interpreters(flags) == {"default": str(python), "lite": str(python)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [([sys.executable] * 2, "two environments are named"), (["a=/none"], "'/none' is not")],
)
def test_a_wrong_python_option_names_the_cause(options, cause):
    with pytest.raises(SetupError, match=cause):
        read_interpreters(options)


def test_a_cpus_model_leaves_out_trademarks_and_clock_speed(tmp_path):
    (cpuinfo := tmp_path / "cpuinfo").write_text("model name\t: Maker(R) Gold 61 CPU @ 2.30GHz\n")
    assert cpu_model(cpuinfo) == "Maker Gold 61"
