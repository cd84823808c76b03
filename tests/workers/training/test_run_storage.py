import errno
import os
from pathlib import Path

import pytest
import torch

from workers.base.errors import DiskFull
from workers.base.locations import Location
from workers.models.networks import save_tensors
from workers.training.run_storage import writing_as


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_known_by_its_errno(tmp_path):
    with pytest.raises(DiskFull, match="the model"), writing_as(None, Location(str(tmp_path)), "the model"):
        Path("/dev/full").write_bytes(b"weights")


def test_another_failure_keeps_its_errno_whatever_its_message_says(tmp_path):
    missing = tmp_path / os.strerror(errno.ENOSPC) / "weights"
    with pytest.raises(OSError) as caught, writing_as(None, Location(str(tmp_path)), "the model"):
        save_tensors({"weight": torch.ones(2)}, missing)
    assert caught.value.__cause__.errno == errno.ENOENT
