import subprocess
import sys
from pathlib import Path


def test_random_damage_gives_an_error_that_names_the_file():
    command = [sys.executable, "-m", "tests.fuzzing", "0", "150"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    refused = [int(line.split()[0]) for line in done.stdout.splitlines()]
    assert len(refused) == 11 and min(refused) > 50
