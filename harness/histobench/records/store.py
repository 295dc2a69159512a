"""A run's folder."""

from dataclasses import dataclass
from pathlib import Path

import pydantic

from histobench.errors import UserError
from histobench.files import write_text
from histobench.records.schema import FORMAT, Evaluation, Record


class _Versioned(pydantic.BaseModel):
    format: int


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "record.json"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def folds(self) -> Path:
        return self.folder / "folds"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def picture(self, evaluation: Evaluation, index: int) -> list[Path]:
        """The files of a pictured case: its image, its truth and its prediction."""
        return [
            self.folder / "pictures" / f"{evaluation.id}-{index}-{part}"
            for part in ("image.jpg", "truth.png", "prediction.png")
        ]

    def read(self) -> Record:
        text = self.record.read_bytes()
        try:
            if (found := _Versioned.model_validate_json(text).format) > FORMAT:
                raise UserError(f"{self.record} has format {found}, which needs a newer histobench.")
            return Record.model_validate_json(text)
        except pydantic.ValidationError as invalid:
            error = invalid.errors()[0]
            where = ".".join(map(str, error["loc"]))
            raise UserError(f"{self.record} is damaged ({where} {error['msg']}). Delete its folder.") from None

    def write(self, record: Record) -> None:
        write_text(self.record, record.model_dump_json())


def read_runs(out: Path) -> tuple[dict[Run, Record], list[str]]:
    """The runs directly under `out`, and what is wrong with those that cannot be read."""
    records, problems = {}, []
    for path in sorted(out.glob("*/record.json")):
        try:
            records[Run(path.parent)] = Run(path.parent).read()
        except UserError as error:
            problems.append(str(error))
    return records, problems
