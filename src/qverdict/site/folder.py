"""The output folder. Only a folder that a build made is ever emptied."""

from pathlib import Path

from qverdict.errors import Refusal

_MARK = ".qverdict-site"


class SiteFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and not (path / _MARK).exists() and (not path.is_dir() or any(path.iterdir())):
            raise Refusal(f"{path} holds files that `site build` did not make. Name a new or empty folder with --out.")
        self.path = path
        self._written: set[str] = set()
        self.write(_MARK, b"`qverdict site build` replaces everything in this folder.\n")
        self.write(".gitignore", b"*\n")

    def has(self, name: str) -> bool:
        return name in self._written

    def write(self, name: str, data: bytes) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        self._written.add(name)

    def remove_the_rest(self) -> None:
        """What an earlier build left. A checkout of a Pages branch keeps its .git."""
        for path in sorted(self.path.rglob("*"), reverse=True):
            name = path.relative_to(self.path).as_posix()
            if name in self._written or name.partition("/")[0] == ".git":
                continue
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
