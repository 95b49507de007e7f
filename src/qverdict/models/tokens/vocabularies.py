"""A model's vocabulary, from its tokenizer.json or its GGUF file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.models.tokens import gguf
from qverdict.models.tokens.vocabulary_size import check_tokenizer_json

_CURE = "Name a model's GGUF file or its tokenizer.json."


@dataclass(frozen=True)
class Vocabulary:
    """A model's tokenizer, for counting."""

    _tokenizer: Tokenizer
    _dropped: frozenset[int] = frozenset()
    _shown_as: str = "The tokenizer"

    @classmethod
    def of(cls, tokenizer: Tokenizer, shown_as: str = _shown_as) -> "Vocabulary":
        # Either setting, left in a file from training, would change the count.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return cls(tokenizer, frozenset(), shown_as)

    @property
    def size(self) -> int:
        return int(self._tokenizer.get_vocab_size()) - len(self._dropped)

    def ids(self, text: str) -> list[int]:
        """A text's tokens, with no start or end token added."""
        # JSON can carry half of a surrogate pair, which the library rejects.
        whole = text.encode(errors="replace").decode()
        with _refused_as(f"{self._shown_as}: cannot cut this text into tokens. {_CURE}"):
            encoding = self._tokenizer.encode(whole, add_special_tokens=False)
        return [number for number in encoding.ids if number not in self._dropped]

    def count(self, text: str) -> int:
        return len(self.ids(text))


def load_vocabulary(path: Path) -> Vocabulary:
    """The content decides the kind of file, not its name."""
    try:
        with path.open("rb") as file:
            is_gguf = file.read(len(gguf.MAGIC)) == gguf.MAGIC
    except OSError as error:
        raise Refusal(f"{path}: cannot be read ({error.strerror}). {_CURE}") from error
    if is_gguf:
        return Vocabulary(*gguf.rebuild(gguf.read_metadata(path), str(path)), str(path))
    if path.stat().st_size > limits.TOKENIZER_JSON_BYTES:
        raise Refusal(
            f"{path}: is no GGUF file, and is over the limit of "
            f"{limits.megabytes(limits.TOKENIZER_JSON_BYTES)} for a tokenizer.json. {_CURE}"
        )
    data = read_bytes(path, str(path), limits.TOKENIZER_JSON_BYTES).removeprefix(b"\xef\xbb\xbf")
    with _refused_as(f"{path}: is neither a GGUF file nor a tokenizer.json. {_CURE}"):
        check_tokenizer_json(data, str(path))
        return Vocabulary.of(Tokenizer.from_buffer(data), str(path))


@contextmanager
def _refused_as(message: str) -> Iterator[None]:
    """The library raises a bare Exception, and for a panic a BaseException whose class cannot be imported."""
    try:
        yield
    except (Refusal, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise Refusal(message) from error
