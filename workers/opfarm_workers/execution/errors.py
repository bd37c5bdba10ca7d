"""Reasons to hand a shard back. None of them is a kernel's failure."""


class HostFaultError(Exception):
    """The host can't run kernels now: no memory, no disk, or runners that do not start."""


class DiskFullError(HostFaultError):
    """A kernel's call found no room on a disk."""


class JobFaultError(Exception):
    """The job's flags or its own ops are wrong, and would be so on any host."""


class DeviceFaultError(Exception):
    """The device reported a fault. Test it before it gets more work."""


class DeviceMemoryError(DeviceFaultError):
    """The device ran out of memory, which says nothing about its health."""
