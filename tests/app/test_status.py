import re
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from fourfold.cli.status import Stage

DEAF = """
import hashlib
from fourfold.cli import status
from fourfold.runtime import progress
status._PATIENCE = 0
status.display.start()
with progress.task("Grinding", 4) as advance:
    advance(1)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # One call that takes minutes.
"""


def told(seconds):
    """What a stage says after each of some steps, which take so long."""
    now = [0.0]
    stage = Stage("Mining", len(seconds), lambda: now[0])
    for step in seconds[:-1]:
        now[0] += step
        stage.advance(1)
        yield str(stage)


def test_a_stage_tells_the_time_left_once_its_pace_is_steady():
    lines = list(told([2] * 50))
    assert lines[0] == "Mining: 2%, 2 s so far"
    assert lines[19] == "Mining: 40%, about 60 s left"


@pytest.mark.parametrize(
    "seconds",
    [
        [60] + [0.1] * 500,
        [1, 80, 1, 1, 2, 1],
        [200 / x for x in range(1, 400)],
        np.random.default_rng(0).exponential(1, 300).tolist(),
    ],
    ids=["compiling first", "a few unlike steps", "ever quicker", "at random"],
)
def test_the_time_left_is_within_a_factor_of_three_or_is_not_told(seconds):
    for step, line in enumerate(told(seconds), 1):
        if (said := re.search(r"about (\d+) (s|min) left", line)) and sum(seconds[step:]) > 5:
            left = int(said[1]) * (60 if said[2] == "min" else 1)
            assert 1 / 3 <= left / sum(seconds[step:]) <= 3


def test_work_that_is_deaf_to_ctrl_c_is_shown_and_ended():
    # A test run in the background would hand down that Ctrl-C is ignored.
    options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen([sys.executable, "-c", DEAF], stderr=subprocess.PIPE, **options) as child:
        try:
            assert child.stderr.readline().startswith("Grinding: 25%, ")
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == 130
        finally:
            child.kill()
