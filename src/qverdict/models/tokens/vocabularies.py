"""A model's vocabulary, from its tokenizer.json or its GGUF file."""

from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.models.tokens import gguf

_TOKENIZER_JSON_BYTES = 100 * limits.MB


@dataclass(frozen=True)
class Vocabulary:
    """A model's tokenizer, for counting."""

    _tokenizer: Tokenizer
    _dropped: frozenset[int] = frozenset()

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Vocabulary":
        # Either setting, left in a file from training, would change the count.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return cls(tokenizer)

    @property
    def size(self) -> int:
        return int(self._tokenizer.get_vocab_size()) - len(self._dropped)

    def ids(self, text: str) -> list[int]:
        """A text's tokens, with no start or end token added."""
        # JSON can carry half of a surrogate pair, which the library rejects.
        encoding = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)
        return [number for number in encoding.ids if number not in self._dropped]

    def count(self, text: str) -> int:
        return len(self.ids(text))


def load_vocabulary(path: Path) -> Vocabulary:
    """The content decides the kind of file, not its name."""
    cure = "Name a model's GGUF file or its tokenizer.json."
    try:
        with path.open("rb") as file:
            is_gguf = file.read(len(gguf.MAGIC)) == gguf.MAGIC
    except OSError as error:
        raise Refusal(f"{path}: cannot be read ({error.strerror}). {cure}") from error
    if is_gguf:
        return Vocabulary(*gguf.rebuild(gguf.read_metadata(path), str(path)))
    try:
        tokenizer = Tokenizer.from_str(read_bytes(path, str(path), _TOKENIZER_JSON_BYTES).decode("utf-8-sig"))
    except Exception as error:  # the library raises nothing narrower
        raise Refusal(f"{path}: is neither a GGUF file nor a tokenizer.json. {cure}") from error
    return Vocabulary.of(tokenizer)
