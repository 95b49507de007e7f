"""This very qverdict as a wheel, which a lab commits so that its workflows need no index and no credentials."""

import hashlib
import io
import tomllib
import zipfile
from base64 import urlsafe_b64encode
from importlib import metadata
from pathlib import Path

from qverdict import __version__
from qverdict.core.files import bundled
from qverdict.core.layout import SITE_TEMPLATES

WHEEL_NAME = f"qverdict-{__version__}-py3-none-any.whl"
_PACKAGE = Path(__file__).parents[1]
_ABOUT = f"qverdict-{__version__}.dist-info"


def build_wheel() -> bytes:
    """The code and the site's templates. The sample is left out, since it is several times their size."""
    requirements, licence = _requirements_and_licence()
    fields = ["Metadata-Version: 2.1", "Name: qverdict", f"Version: {__version__}", "Requires-Python: >=3.11"]
    about = {
        "METADATA": "\n".join([*fields, *(f"Requires-Dist: {line}" for line in requirements), ""]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: qverdict\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nqverdict = qverdict.__main__:run\n",
        "licenses/LICENSE": licence,
    }
    files = _package_files() | {f"{_ABOUT}/{name}": text.encode() for name, text in about.items()}
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{_ABOUT}/RECORD"] = "".join([*record, f"{_ABOUT}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            # A bare ZipInfo has a fixed date, so the same code gives the same file.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def holds_this_code(wheel: Path) -> bool:
    """By content, since every commit between two releases has the same version."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            files = _package_files()
            return {name for name in sizes if not name.startswith(_ABOUT)} == set(files) and all(
                sizes[name] == len(data) and archive.read(name) == data for name, data in files.items()
            )
    except (OSError, zipfile.BadZipFile):
        return False


def _package_files() -> dict[str, bytes]:
    folders = {"qverdict": _PACKAGE, f"qverdict/_bundled/{SITE_TEMPLATES}": bundled(SITE_TEMPLATES)}
    files = {}
    for name, folder in folders.items():
        for path in folder.rglob("*"):
            parts = path.relative_to(folder).parts
            if path.is_file() and not any(part in ("_bundled", "__pycache__") or part[0] == "." for part in parts):
                files["/".join([name, *parts])] = path.read_bytes()
    return dict(sorted(files.items()))


def _requirements_and_licence() -> tuple[list[str], str]:
    # The metadata of an editable install is that of the day when it was installed.
    if _PACKAGE.parent.name == "src":
        checkout = _PACKAGE.parents[1]
        project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
        return project["dependencies"], (checkout / "LICENSE").read_text("utf-8")
    installed = metadata.distribution("qverdict")
    needed = [line for line in installed.requires or [] if "extra ==" not in line]
    return needed, installed.read_text("licenses/LICENSE") or ""


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
