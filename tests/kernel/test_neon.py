"""The Arm variant, under emulation, against this machine's portable one."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "hashkin" / "kernel" / "csrc"
LOOPS = ["variants", "yardstick", "portable", "neon", "avx2", "avx512"]
FLAGS = ["-O3", "-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
TOOLS = ["cc", "aarch64-linux-gnu-gcc", "qemu-aarch64"]


def built(program, *compiler):
    sources = [HERE / "digests.c", *(SOURCES / f"{name}.c" for name in LOOPS)]
    subprocess.run([*compiler, *FLAGS, "-I", SOURCES, *sources, "-lm", "-o", program], check=True)
    return program


def digests(*command):
    return dict(map(str.split, subprocess.check_output(command, text=True).splitlines()))


@pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}")
def test_neon_gives_the_portable_variants_bits(tmp_path):
    expected = digests(built(tmp_path / "native", "cc"), "portable")
    arm = built(tmp_path / "arm", "aarch64-linux-gnu-gcc", "-static")
    assert len(set(expected.values()) - {"0"}) == 4
    assert digests("qemu-aarch64", arm, "neon") == expected
    assert digests("qemu-aarch64", arm, "portable") == expected
