"""NumPy archives, read without pickle and within a limit of size."""

import math
import tokenize
import zipfile
import zlib
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from modfact.documents.checks import brief
from modfact.errors import ModfactError
from modfact.files import PathLike

MAX_ARCHIVE_BYTES = 2**31
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError,
    SyntaxError, TypeError, ValueError,
)  # fmt: skip


def read_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays in an .npz file. Each one's declared size is checked before it is allocated."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
            if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                raise ModfactError(
                    f"its arrays are over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB"
                )
            return {member.filename[:-4]: _read(archive, member) for member in members}
    except (*_DAMAGE, MemoryError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise ModfactError(f"Cannot read {path} as an .npz file: {cause}.") from None


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise ModfactError(
                f"{brief(member.filename)} holds Python objects, not numbers or text"
            )
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ModfactError(
                f"{brief(member.filename)} is too short for its shape {brief(shape)}"
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
