"""Write an output whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wherenext.errors import InputError

PathLike = str | os.PathLike[str]
OWNER_ONLY = 0o600


@contextmanager
def _draft_beside(path: Path, mode: int) -> Iterator[Path]:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    draft = path.with_name(f".wherenext-{secrets.token_hex(6)}.part")
    try:
        draft.touch(mode, exist_ok=False)
        yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only if the block ends well."""
    target = Path(path).expanduser().resolve()
    with _draft_beside(target, mode) as draft:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before the work is done, an output that cannot be written or that is one of the inputs."""
    target = Path(path).expanduser()
    for source in inputs:
        if source is not None and target.exists() and Path(source).exists() and target.samefile(source):
            raise InputError(f"{target} is also an input. Choose another name for the output.")
    with _draft_beside(target, OWNER_ONLY):
        pass
