"""`unkind init`."""

import shutil
from argparse import Namespace
from pathlib import Path

from unkind.model.errors import UsageError
from unkind.scenario.schema import SCHEMA

_STARTER = Path(__file__).with_name("starter")


def init(arguments: Namespace) -> int:
    folder: Path = arguments.folder
    # The suffix keeps them from being collected or imported where they lie.
    files = {folder / source.name.removesuffix(".in"): source for source in sorted(_STARTER.glob("*.in"))}
    files[folder / "unkind.schema.json"] = SCHEMA
    if taken := [str(path) for path in files if path.exists() or path.is_symlink()]:
        raise UsageError(
            f"Nothing was written, because of what is there: {', '.join(taken)}. Try `unkind init FOLDER`."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, source in files.items():
            shutil.copyfile(source, path)
            print(f"wrote {path}")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    print(
        "\nRun `pytest`, or `unkind run backup.scenario.yaml`, there. Then plant the bug that controller.py describes."
    )
    return 0
