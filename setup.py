"""What pyproject.toml cannot say: the folders that install under `hashkin`, and the C kernel."""

import os
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup

FOLDERS = {
    "hashkin": "hashkin",
    "hashkin.migrations": "migrations",
    "hashkin.service": "service",
    "hashkin.trainer": "trainer",
}
KERNEL_SOURCES = Path("hashkin/kernel/csrc")
COMPILER_FLAGS = [
    "-O3",
    "-std=c11",
    "-ffp-contract=off",  # a fused product rounds differently, and every variant must agree
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fvisibility=hidden",
]

subpackages = [
    f"{package}.{child}"
    for package, folder in FOLDERS.items()
    for child in find_namespace_packages(folder, exclude=["*__pycache__", "*csrc"])
]
kernel = Extension(
    "hashkin.kernel._native",
    sources=sorted(path.as_posix() for path in KERNEL_SOURCES.glob("*.c")),
    depends=sorted(path.as_posix() for path in KERNEL_SOURCES.glob("*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    extra_compile_args=COMPILER_FLAGS,
    libraries=["m"],
    py_limited_api=True,
    # A source install with no compiler searches in NumPy. A wheel for others must have the kernel.
    optional=os.environ.get("HASHKIN_REQUIRE_KERNEL") != "1",
)

setup(
    packages=[*FOLDERS, *subpackages],
    package_dir=FOLDERS,
    package_data={"": ["py.typed", "*.pyi", "*.html", "*.css", "*.js", "*.svg", "*.mako"]},
    include_package_data=False,  # the C sources belong in the sdist alone
    ext_modules=[kernel],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
