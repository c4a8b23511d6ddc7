from pathlib import Path

import pytest

from alignment_datasets.release.building.write_behind import writing_behind


def test_each_file_gets_every_byte_in_order_though_the_caller_reuses_its_buffer(tmp_path):
    paths, buffer = [tmp_path / "dpo/train", tmp_path / "reward/train"], bytearray(50_000)
    with writing_behind(paths) as stream:
        for number in range(100):
            buffer[:] = bytes([number]) * len(buffer)
            stream.write(buffer)
    due = b"".join(bytes([number]) * len(buffer) for number in range(100))
    assert [path.read_bytes() == due for path in paths] == [True, True]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("size", [10, 1 << 20])
def test_a_full_disk_is_an_error_even_at_the_last_write_of_a_copy(tmp_path, size):
    with (
        pytest.raises(OSError, match="No space"),
        writing_behind([tmp_path / "a", Path("/dev/full")]) as stream,
    ):
        stream.write(bytes(size))
