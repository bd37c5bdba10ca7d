"""The plug-ins that Paddle has loaded, for the check of a build."""

from __future__ import annotations

import paddle

from opfarm_runner.protocol import FoundDevice


class LoadedPlugins:
    """Asked for its devices as a runtime is. `Paddle.devices` leaves Ascend's to `npu-smi`."""

    @staticmethod
    def devices() -> list[FoundDevice]:
        """One for each type. Counting its chips would call the driver."""
        kinds = paddle.device.get_all_custom_device_type() or ()
        return [FoundDevice(kind, 0, kind) for kind in kinds]
