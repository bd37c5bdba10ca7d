import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_models.text_files import decode


@settings(derandomize=True, deadline=None)
@given(st.text("a #^$|<=\n\x1b精度不足慢超时，é✓"))
def test_unicode_is_never_taken_for_gbk_however_short_or_odd(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("padding", [0, 11_000_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_one_chinese_character_at_the_end_is_read(encoding, padding):
    text = "a" * padding + "a # 慢"
    is_same = decode(text.encode(encoding)) == text  # pytest would take minutes to show a diff.
    assert is_same
