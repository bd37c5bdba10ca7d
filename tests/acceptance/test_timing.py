"""`opfarm time` on the test plug-in, through a real farm."""

import json

from tests.support.timed_builds import build_files, standin_farm

CASE = "rsqrt:float32(x=positive[32,64])"


def test_a_much_slower_build_is_refused_and_stays_out_of_the_branchs_history(tmp_path):
    def wheels(name, percent_slower):
        return [f"--wheel={path}" for path in build_files(tmp_path / name, percent_slower)]

    with standin_farm(tmp_path / "farm") as farm:
        on_main = ("--case", CASE, "--branch", "main")
        first = farm.cli("time", *on_main, "--commit", "a" * 7, *wheels("main", 0))
        proposed = ("--baseline", "main", "--pull-request", 1, *wheels("slower", 3000))
        slower = farm.cli("time", *on_main, *proposed)
        history = farm.cli("history", "rsqrt", "--times", "--json")

    assert first.returncode == 0, first.stdout + first.stderr
    assert "GB/s" in first.stdout
    assert slower.returncode == 1, slower.stdout + slower.stderr
    assert "x slower than in job 1" in slower.stdout
    command = slower.stdout.splitlines()[-1]
    assert command.startswith(f"To run it again: opfarm time --case '{CASE}'")
    assert command.endswith("--wheel faults")
    assert [(each["case"], each["commit"]) for each in json.loads(history.stdout)] == [
        (CASE, "a" * 7)
    ]
