"""Git LFS pointers, as its specification has them."""

import hashlib

from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.lfs_pointers import hash_behind


@given(st.binary(max_size=200), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_a_pointer_gives_the_hash_of_its_file_and_nothing_else_is_one(content, line_end, has_extension):
    name = hashlib.sha256(content).hexdigest()
    extensions = [f"ext-0-crypt sha256:{name[::-1]}"] * has_extension
    lines = [
        "version https://git-lfs.github.com/spec/v1",
        *extensions,
        f"oid sha256:{name}",
        f"size {len(content)}",
        "",
    ]
    pointer = line_end.join(lines).encode()
    assert hash_behind(pointer) == name
    assert hash_behind(b"\x89PNG" + content + pointer) is None
