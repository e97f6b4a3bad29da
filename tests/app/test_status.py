import signal
import subprocess
import sys
from functools import partial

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


def test_a_stage_tells_the_time_left():
    now = [0.0]
    stage = Stage("Mining", 10, lambda: now[0])
    now[0] = 3
    assert str(stage) == "Mining: 3 s so far"
    stage.advance(2)
    assert str(stage) == "Mining: 20%, about 12 s left"
    now[0] = 60
    assert str(stage) == "Mining: 20%, about 4 min left"


def test_work_that_is_deaf_to_ctrl_c_is_shown_and_ended():
    # A test run in the background would hand down that Ctrl-C is ignored.
    options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen([sys.executable, "-c", DEAF], stderr=subprocess.PIPE, **options) as child:
        try:
            assert child.stderr.readline().startswith("Grinding: 25%, about ")
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == 130
        finally:
            child.kill()
