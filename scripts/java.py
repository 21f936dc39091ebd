"""Print the home of a Java that Spark can use, fetching one from conda-forge if there is none.

Usage: java.py FOLDER VERSION...
"""

import asyncio
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path


def usable_home(java: str, versions: list[str]) -> str | None:
    # Some trimmed runtimes lack this module, and Spark 4 does not start without it.
    command = [java, "--add-modules=jdk.incubator.vector", "-XshowSettings:properties", "-version"]
    try:
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    except (OSError, subprocess.CalledProcessError):
        return None
    properties = dict(re.findall(r"^\s+(java\.\S+) = (.*)$", report, re.MULTILINE))
    return properties["java.home"] if properties["java.specification.version"] in versions else None


async def fetch(folder: Path, version: str) -> None:
    install = [sys.executable, "-m", "pip", "install", "--quiet", "py-rattler"]
    subprocess.run(install, check=True, capture_output=True)
    importlib.invalidate_caches()
    rattler = importlib.import_module("rattler")
    records = await rattler.solve(
        ["conda-forge"], [f"openjdk={version}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=folder, show_progress=False)


def main(folder: Path, versions: list[str]) -> str:
    fetched = str(folder / "lib/jvm/bin/java")
    chosen = [f"{os.environ['JAVA_HOME']}/bin/java"] if "JAVA_HOME" in os.environ else []
    for java in (*chosen, "java", fetched):
        if home := usable_home(java, versions):
            return home
    print(f"Fetching Java {versions[0]} into {folder.name} ...", file=sys.stderr)
    cause = "it does not run here"
    try:
        asyncio.run(fetch(folder, versions[0]))
    except Exception as error:
        cause = " ".join(str(error).split())[:120]
    return usable_home(fetched, versions) or sys.exit(
        f"Could not fetch Java ({cause}): install JDK {versions[0]}, set JAVA_HOME, and run again."
    )


if __name__ == "__main__":
    print(main(Path(sys.argv[1]), sys.argv[2:]))
