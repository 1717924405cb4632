"""Making an outside environment from a function, an instance or a name."""

import copy
import functools
import importlib
import os
import sys
import traceback
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import pettingzoo
from pettingzoo.env_registry.exceptions import PettingZooRegistryError

from modfact.documents import plain
from modfact.errors import ModfactError, unknown


@dataclass(frozen=True)
class Source:
    """Makes a new environment at each call. One that is given by name is found again in workers."""

    given: Any
    params: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, params: Mapping[str, Any]) -> Source:
        if isinstance(given, ModuleType):
            given = f"{given.__name__}:parallel_env"
        if isinstance(given, functools.partial) and not given.args:
            return cls.of(given.func, {**given.keywords, **params})
        if isinstance(given, str):
            home, _, name = given.rpartition(":")
            given = f"{Path(home).expanduser().resolve()}:{name}" if _is_file(home) else given
        elif params and _is_instance(given):
            raise ModfactError(f"The environment is already made, so {list(params)} cannot be set.")
        return cls(given, dict(params))

    @property
    def name(self) -> str:
        given = self.given
        if isinstance(given, str):
            home, _, name = given.rpartition(":")
            return f"{Path(home).name}:{name}" if _is_file(home) else given
        named = given if hasattr(given, "__qualname__") else type(given)
        return f"{named.__module__}:{named.__qualname__}"

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "params": plain(self.params)}

    def __call__(self) -> Any:
        if _is_instance(self.given):
            return self._copy()
        try:
            make = _find(self.given) if isinstance(self.given, str) else self.given
            return make(**self.params)
        except ModfactError:
            raise
        except Exception as error:
            raise ModfactError(f"Making {self.name} raised {explain(error)}.") from error

    def _copy(self) -> Any:
        try:
            return copy.deepcopy(self.given)
        except Exception as error:
            raise ModfactError(
                f"Training needs several environments, and this {self.name} cannot be copied "
                f"({error}). Give a function that makes a new one at each call."
            ) from None


def explain(error: Exception) -> str:
    """An error from someone else's code, with the line that raised it."""
    ours = (str(Path(__file__).parent), "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}".removesuffix(": ") + place


def registered(name: str) -> Callable[..., Any] | None:
    """The maker of an environment that PettingZoo or Gymnasium knows by this id."""
    if name in gymnasium.registry:
        # Gymnasium's own checker objects to a list of rewards.
        return functools.partial(gymnasium.make, name, disable_env_checker=True)
    try:
        return functools.partial(pettingzoo.make, "parallel", pettingzoo.spec("parallel", name))
    except PettingZooRegistryError, ValueError:
        return None


def _is_instance(given: Any) -> bool:
    return hasattr(given, "reset") and not isinstance(given, type)


def _is_file(home: str) -> bool:
    return home.lower().endswith(".py")


def _find(text: str) -> Any:
    """What `id`, `module:id`, `module:function` or `file.py:function` stands for."""
    home, _, name = text.rpartition(":")
    module = _run_file(Path(home)) if _is_file(home) else _import(home) if home else None
    try:
        found: Any = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        found = registered(name)
    if found is None:
        own = [k for k, v in vars(module or object).items() if callable(v) and k[0] != "_"]
        ids = [*pettingzoo.parallel_registry, *gymnasium.registry]
        raise unknown(f"function or id in {home}:", name, own if name.isidentifier() else ids)
    if isinstance(found, ModuleType):
        return found.parallel_env
    return Source(found) if _is_instance(found) else found


def _import(name: str) -> ModuleType:
    # The `modfact` command, unlike `python`, does not look in the current folder.
    top = name.partition(".")[0]
    if os.getcwd() not in sys.path and (Path(f"{top}.py").is_file() or Path(top).is_dir()):
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise ModfactError(f"There is no file {path}.")
    # The name changes with the content, so that an edited file is run again.
    name = f"_modfact_{zlib.crc32(os.fsencode(path) + path.read_bytes()):08x}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
