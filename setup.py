"""Install the top-level folders as sub-packages of `lwcc`. The rest of the configuration is in pyproject.toml."""

from pathlib import Path

from setuptools import find_namespace_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.editable_wheel import editable_wheel

PARTS = ("analysis", "backends", "compiler", "dsl", "harness", "proof", "specs")
FOLDERS = {"lwcc": "lwcc"} | {f"lwcc.{name}": name for name in PARTS}


class EditableWheel(editable_wheel):
    """A strict editable install would lie in build/, where generated code goes, and be deleted with it."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if self.mode == "strict":
            self.project_dir = ".venv"


class BuildExt(build_ext):
    """setuptools-rust does not tell a strict editable install of the module that it built."""

    def get_output_mapping(self) -> dict[str, str]:
        built = (path for path in Path("compiler").glob("_native.*") if path.suffix in (".so", ".pyd"))
        return {str(Path(self.build_lib, "lwcc", path)): str(path) for path in built}


setup(
    cmdclass={"build_ext": BuildExt, "editable_wheel": EditableWheel},
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(
            f"{package}.{inner}"
            for package, folder in FOLDERS.items()
            for inner in find_namespace_packages(folder, exclude=["*__pycache__"])
        ),
    ],
    include_package_data=False,
    package_data={"": ["*"]},
    exclude_package_data={"": ["*.so", "*.pyd", "*.pyc"]},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
