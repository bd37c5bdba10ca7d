"""Turning a user's file into text."""

from charset_normalizer import from_bytes

# GB18030 contains GBK and GB2312, which Chinese editions of Windows save in.
_ENCODINGS = ["utf_8", "utf_16", "gb18030"]


class BadFileError(ValueError):
    """The message names the cause, and the line where there is one."""


def decode(data: bytes) -> str:
    # With nothing sampled, the first encoding that reads every byte wins. A guess from samples
    # takes some short UTF-8 files for GBK. What a file declares is ignored: editors leave it stale.
    found = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None or "\0" in str(found)[:2]:
        raise BadFileError("it is not text in UTF-8, GBK or UTF-16 with a BOM; save it as UTF-8")
    return str(found)
