"""Choose between a wheel with compiled loops and one that depends on numba; see setup.cfg."""

from configparser import ConfigParser

from setuptools import setup

from build_tools import commands
from build_tools.probe import obstacle

if reason := obstacle():
    print(f"skstruct's loops are left for numba to compile on first use, because {reason}.")
    config = ConfigParser()
    config.read("setup.cfg", encoding="utf-8")
    requirements = config["options"]["install_requires"] + config["options.extras_require"]["numba"]
    setup(install_requires=requirements, cmdclass={"build_py": commands.CopyAfresh})
else:
    setup(
        setup_requires=commands.BUILD_REQUIREMENTS,
        ext_modules=[commands.LOOPS],
        cmdclass={"build_py": commands.CopyAfresh, "build_ext": commands.BuildLoops},
        options={"bdist_wheel": {"py_limited_api": "cp310"}},
    )
