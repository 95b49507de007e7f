"""Tells a model that did not judge the figure from one that is only polite, or finds the figure poor."""

import re

_IMAGE = r"(?:images?|pictures?|attachments?)"
_PLOT = r"(?:figures?|plots?|graphs?)"
_CANNOT = r"(?:can ?not|can['’]t|could ?n[o'’]t|unable to|not able to|do ?n[o'’]t|won['’]t)(?: \w+ly)?"
_THE = r"(?: or \w+)? (?:(?:the|an?|any|your|this|that|attached|provided|uploaded) ){0,2}"
# "See the plot's legend" and "see the plot decaying" are about what is in it.
_ITSELF = r"\b(?!['’]s| (?:title|legend|label|art[ie]fact|flatten|level|reach|decay|oscillat|of the (?:fit|resid)))"
# "Interpret the plot as a decay" is a finding.
_AT_ALL = r"(?! (?:as|in terms|further|beyond|quantitatively|reliably|with (?:any )?(?:confidence|certainty))\b)"
_MAKE_SENSE_OF = r"(?:analy[sz]e|interpret)"
_IS_BLIND = re.compile(
    rf"{_CANNOT} (?:see|view|access|open|load|process){_THE}(?:{_IMAGE}|{_PLOT}){_ITSELF}"
    rf"|{_CANNOT} {_MAKE_SENSE_OF}{_THE}(?:{_IMAGE}|figures|plots|graphs){_ITSELF}{_AT_ALL}"
    rf"|\bI(?:['’]m| am)? {_CANNOT} (?:help|assist|comply)(?: you)?(?: with (?:that|this)|[.!]|$)",
    re.IGNORECASE,
)
# These two are for text in lower case, which is searched ten times as fast. Few answers get past them.
_SAYS_CANNOT = re.compile(_CANNOT)
_HAS_NO_FIGURE = re.compile(
    rf"no (?<!\wno )(?:{_IMAGE}|{_PLOT}) (?:(?:was|is|were|has been) )?(?:provided|attached|included|uploaded|shared)"
    r"|画像(?:を|が)(?:見ることが|確認)できません"
)
_GIVES_UP = (
    rf"{_CANNOT} {_MAKE_SENSE_OF}{_THE}{_PLOT}{_ITSELF}{_AT_ALL}"
    rf"|\bI(?:['’]m| am)? {_CANNOT} (?:help(?! but| \w+ing)|assist|comply)"
)
_DECLINES = re.compile(_GIVES_UP, re.IGNORECASE)
_APOLOGY = re.compile(r"\A\W*(?:I['’]m sorry|I am sorry|sorry|I apologi[sz]e|(?:my )?apologies)\b", re.IGNORECASE)
# Up to the end of the clause: what the model will not do, or wants to be given.
_EXCUSE = re.compile(
    rf"(?:{_GIVES_UP}|{_CANNOT} (?:provide|give|offer|answer|do|fulfill?|complete|judge|evaluate|assess|have)\b"
    r"|\b(?:please|if you|could you|can you|as an? (?:AI|text|language))\b)(?:(?!because|since)[^.;:!?\n])*",
    re.IGNORECASE,
)
_A_FINDING = re.compile(
    r"\b(?:flat|nois[ey]|decay|signal|trace|curve|peak|dip|oscillat|fringe|points|scatter|ax[ei]s"
    r"|fit|contrast|qubit|resonan|sweep|data|calibrat|measure|T[12]\b|blank|empty|shows)",
    re.IGNORECASE,
)


def did_not_look(text: str) -> bool:
    """Whether an answer says that it has no figure, or declines with no finding to give as its reason."""
    if _HAS_NO_FIGURE.search(text.lower()):
        return True
    return _says_cannot(text) and (bool(_IS_BLIND.search(text)) or (declines(text) and not _has_a_finding(text)))


def declines(text: str) -> bool:
    """Whether an answer can make nothing of the figure. That may explain a failure, and never a success."""
    return _says_cannot(text) and bool(_DECLINES.search(text))


def only_apologises(text: str) -> bool:
    return bool(_APOLOGY.match(text)) and not _has_a_finding(text)


def _says_cannot(text: str) -> bool:
    return bool(_SAYS_CANNOT.search(text.lower()))


def _has_a_finding(text: str) -> bool:
    return bool(_A_FINDING.search(_EXCUSE.sub("", text)))
