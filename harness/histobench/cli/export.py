"""`histobench export`."""

from pathlib import Path

from histobench.api import Method, UserError
from histobench.exporting.card import card
from histobench.exporting.network import exported
from histobench.ownership import OwnFiles
from histobench.prediction.model import load_model, method_of
from histobench.prediction.naming import find_model
from histobench.progress import tell


def main(entry: str, file: Path, out: Path) -> int:
    if file.suffix != ".onnx":
        raise UserError(f"Give the file a name that ends in .onnx, such as {file.stem}.onnx.")
    named = find_model(entry, out)
    files = OwnFiles(file.parent)
    if method_of(named.path).export is Method.export:
        raise UserError(f"'{entry}' cannot be exported. A segmenter, a probe or a tile CNN can.")
    if not files.is_free(file.name):
        raise UserError(f"{file} is there already, and is not as histobench wrote it. Give another name.")
    tell(f"Exporting {named.run.folder.name}. That can take a minute.")
    content, design = exported(load_model(named.path, named.options, "cpu", full_precision=True))
    file.parent.mkdir(parents=True, exist_ok=True)
    described = card(named, file.name, design)
    print(f"Wrote {files.write(file.name, content)}, and its card {files.write(f'{file.stem}.md', described)}.")
    return 0
