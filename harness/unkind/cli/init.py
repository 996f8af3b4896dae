"""`unkind init`."""

from argparse import Namespace
from pathlib import Path

from unkind.model.errors import UsageError
from unkind.scenario import SCHEMA
from unkind.system.host import is_supported

_SAMPLE = Path(__file__).with_name("starter") / "sample"


def init(arguments: Namespace) -> int:
    folder: Path = arguments.folder
    if is_supported() and _write_first_test(folder):
        return 0
    # The suffix keeps them from being collected or imported where they lie.
    files = {folder / source.name.removesuffix(".in"): source for source in sorted(_SAMPLE.glob("*.in"))}
    files[folder / "unkind.schema.json"] = SCHEMA
    _write(folder, {path: source.read_text("utf-8") for path, source in files.items()}, "Try `unkind init FOLDER`.")
    print(
        "\nRun `pytest`, or `unkind run backup.scenario.yaml`, there. Then plant the bug that controller.py describes."
    )
    return 0


def _write_first_test(folder: Path) -> bool:
    """Says whether the folder has an operator to write one for."""
    from unkind.cli.starter import project, wording  # they render manifests, with tools that need Linux

    if (found := project.find(folder)) is None:
        return False
    test = folder / "test_operator.py"
    _write(folder, {test: wording.first_test(found)}, "Move it away, or name a new folder to get a sample.")
    print("".join(f"\nTODO: {note}" for note in found.notes) + f"\nRun `pytest {test}`.")
    return True


def _write(folder: Path, files: dict[Path, str], cure: str) -> None:
    if taken := [str(path) for path in files if path.exists() or path.is_symlink()]:
        raise UsageError(f"Nothing was written, because of what is there: {', '.join(taken)}. {cure}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, "utf-8")
            print(f"wrote {path}")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
