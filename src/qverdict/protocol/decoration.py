"""Rewrites the layouts that models dress an answer in as plain `Label: text` lines."""

import re

_LABEL = r"[*_` ]{0,4}(classification|assessment|status|suggested range|reason|notes)[*_`: ]{0,6}"
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), plain)
    for pattern, plain in (
        (r"[\u00a0\u2002-\u200a\u202f\u3000]", " "),
        # A cross is left in, since it denies what stands beside it.
        (r"[✅✔☑⚠🟢🟡🟠🔴📊📝\u200b\ufe0f]|<\|(?:begin|end)_of_box\|>|</?(?:b|strong|em|answer)>", ""),
        (r"<br ?/?>", "\n"),
        (r"^ {0,8}[-*] \[ \].*", ""),
        (r"^ {0,8}[-*] \[x\]", "-"),
        # A table's row, unless it is the header.
        (rf"^\|{_LABEL} *+\|([^|\n]*+)\| *+$(?!\n\|[ :]*-)", r"\1:\2"),
        (rf"^{_LABEL}[-–—] ", r"\1: "),
        (r"^([-*#_ ]{0,8}status) code\b", r"\1"),
    )
]


def undecorated(text: str) -> str:
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text
