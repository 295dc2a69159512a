import pytest

from histobench.files import atomic, write_text


def test_a_write_that_breaks_off_leaves_the_old_file_and_no_litter(tmp_path):
    write_text(tmp_path / "file", "old")
    with pytest.raises(OSError), atomic(tmp_path / "file") as draft:
        draft.write_text("half")
        raise OSError("No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
