"""Ascend's plug-in ignores a prebuilt kernel's return codes, but CANN keeps the error's text."""

from __future__ import annotations

import re

from opfarm_runner.protocol import ScriptPart

_ONLY_WARNINGS = r"(?s)(?!.*\bE[A-Z\d]\d{4}\b).*\bW[A-Z\d]\d{4}\b"

# SystemExit, or a script would take this for the exception that an invalid call owes.
SCRIPT_PART = ScriptPart(f'''

def run(*arguments, unchecked=run, **options):
    """The plug-in returns normally from a call that CANN refused, so ask CANN."""
    import ctypes, glob, os, re

    plugins = map(ctypes.CDLL, glob.glob(os.environ["CUSTOM_DEVICE_ROOT"] + "/*.so"))
    take = next(p.aclGetRecentErrMsg for p in plugins if hasattr(p, "aclGetRecentErrMsg"))
    take.restype = ctypes.c_char_p
    take()
    outputs = unchecked(*arguments, **options)
    left = (take() or b"").decode(errors="replace").strip()
    if left and not re.match(r"{_ONLY_WARNINGS}", left):
        raise SystemExit(f"STILL WRONG: CANN refused the call: {{left}}")
    return outputs
''')


def is_error(message: str) -> bool:
    return bool(message) and not re.match(_ONLY_WARNINGS, message)
