"""Builds of the stand-in that differ only in speed, and a farm that times them."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.support.farm import Farm
from tests.support.standin import KIND, fault_line, plugin_folder


def build_files(folder, percent_slower=0, kernel="rsqrt"):
    """For `--wheel`. Each folder's build is another one, even with the same speed."""
    folder = Path(folder)
    shutil.copytree(plugin_folder(), folder)
    faults = fault_line(kernel, "slower", code=percent_slower)
    of_no_kernel = fault_line(folder.name, "slow")
    (folder / "faults").write_text(faults + of_no_kernel)
    return [folder / "libstandin.so", folder / "faults"]


@contextmanager
def standin_farm(folder):
    """One chip and no CPU slot. Runners are forked, which the stand-in's driver survives."""
    env = {"CUSTOM_DEVICE_ROOT": str(plugin_folder()), "OPFARM_FORK_SAFE": KIND}
    with Farm(folder, env=env) as farm:
        farm.server()
        chip = ("--workers", 0, "--chips", f"{KIND}0")
        farm.worker("lab", "--allow-builds", "--runtime", "paddle", *chip)
        farm.api.wait_for_devices(1)
        yield farm
