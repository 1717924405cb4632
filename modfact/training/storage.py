"""Files of tensors and JSON, which hold no code."""

import json
import re
from collections.abc import Mapping
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from modfact.errors import ModfactError
from modfact.files import PathLike, atomic_path

FORMAT_VERSION = 1


def to_bytes(kind: str, tensors: Mapping[str, Tensor], data: Mapping[str, Any]) -> bytes:
    return safetensors.torch.save(*_contents(kind, tensors, data))


def save(path: PathLike, kind: str, tensors: Mapping[str, Tensor], data: Mapping[str, Any]) -> None:
    plain, header = _contents(kind, tensors, data)
    with atomic_path(path) as partial:
        # safetensors would leave the file readable by its owner alone.
        partial.touch()
        mode = partial.stat().st_mode
        try:
            safetensors.torch.save_file(plain, partial, header)
            partial.chmod(mode)
        except safetensors.SafetensorError as error:
            # It gives the cause, such as a full disk, only in words.
            code = re.search(r"os error (\d+)", str(error))
            raise OSError(code and int(code[1]), f"Could not write {path}: {error}") from None


def load(path: PathLike, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and data of a file of this kind."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            data = json.loads((file.metadata() or {})["modfact"])
            found, version = data["kind"], data["format_version"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise ModfactError(f"Could not read the {kind} {path}: {error}.") from None
    except safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError:
        raise ModfactError(f"{path} is not a modfact {kind}, or it is damaged.") from None
    if found != kind:
        raise ModfactError(f"{path} is a {found}, not a {kind}.")
    if version != FORMAT_VERSION:
        raise ModfactError(
            f"{path} has format version {version}, but this modfact reads {FORMAT_VERSION}. "
            "Upgrade modfact."
        )
    return tensors, data


def _contents(
    kind: str, tensors: Mapping[str, Tensor], data: Mapping[str, Any]
) -> tuple[dict[str, Tensor], dict[str, str]]:
    header = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **data})
    return {name: each.cpu().contiguous() for name, each in tensors.items()}, {"modfact": header}
