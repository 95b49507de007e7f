"""Respells as plain Markdown what people mean as a heading, a bullet or an image. Every line keeps its number."""

import re

_FORMATTING_TAGS = "a|b|i|u|p|em|strong|span|mark|font|code|div|center|details|ul|ol|li|h[1-6]"
_RESPELLINGS = [
    (re.compile(pattern, re.MULTILINE), plain)
    for pattern, plain in (
        (r"[\u200b\ufeff]|<summary>[^<\n]*+</summary>", ""),
        (r"<br ?/?>", " "),
        (r"""<img\b[^<>\n]{0,200}?\bsrc=["']([^"'<>\n]++)["'][^<>\n]*+>""", r"![](<\1>)"),
        (r"\]\(([^()<>\"\n]{1,200}\.(?i:png|jpe?g|webp))\)", r"](<\1>)"),
        (r"^( *+)(?:[•・●] ?|<li>)", r"\1- "),
        # A wrapped line can start with a minus sign, so a dash needs an item's separator after it.
        (r"^( *+)(?:(?:\\-|[–－]) ?|-)(?=[^\W\d].*?(?: — |: |：))", r"\1- "),
        (r"^( *+[-*+] )\[[ xX]\] ", r"\1"),
        # QDash takes a bullet at any indentation, where Markdown would see code or running text.
        (r"^(?: {4}| {0,3}\t)[ \t]*(?=[-*+] )", "  "),
    )
]


def respelled(text: str) -> str:
    text = re.sub(r"(?m)^<h([1-6])\b[^<>\n]*>", lambda tag: "#" * int(tag[1]) + " ", text)
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    # Only a tag that is closed is HTML: `<p>` alone is an expectation value.
    for name in sorted(set(re.findall(f"</({_FORMATTING_TAGS})>", text))):
        text = re.sub(rf"</?{name}(?: [^<>\n]*+)?>", "", text)
    return text
