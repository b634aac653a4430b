"""Adds to an unpacked wheel the licences of all that it holds of others' work.

usage: licences.py WHEEL_FOLDER BUILD_FOLDER CONDA_PREFIX LIBRARY_PATH

It asks which package owns each file that was compiled, linked, embedded or copied in, so a new library needs no entry.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMON_LICENCES = Path("/usr/share/common-licenses")

# The library's own name, where its package has another.
LIBRARIES = {
    "boost1.81": "boost",
    **dict.fromkeys(
        ["cuda-cccl_linux-64", "cuda-crt-dev_linux-64", "cuda-cudart-dev_linux-64", "cuda-cudart-static_linux-64"],
        "cuda",
    ),
    "eigen3": "eigen",
    "gcc_impl_linux-64": "gcc",
    "gxx_impl_linux-64": "gcc",
    "libgcc-devel_linux-64": "gcc",
    "libstdcxx-devel_linux-64": "gcc",
    "llvm-toolchain-19": "libfuzzer",
    "mpfr4": "mpfr",
    "nlohmann-json3": "nlohmann-json",
    "node-chart.js": "chart.js",
    "sysroot_linux-64": "glibc",
    "tbb": "onetbb",
    "tbb-devel": "onetbb",
}
# Their licence does not reach programs that only make system calls.
EXEMPT = {"kernel-headers_linux-64"}


@dataclass(frozen=True)
class Package:
    name: str
    origin: str
    licences: tuple[Path, ...]
    terms: str = ""


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def built_from(build):
    """The headers, the static libraries and the embedded script."""
    headers = re.findall(r"^    (.+)$", output("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    archives = re.findall(r"^.+\.a$", output("ninja", "-C", build, "-t", "inputs", "all"), re.MULTILINE)
    script = re.search(r"^ULPGATE_CHART_JS:\w+=(.+)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)[1]
    return {(build / name).resolve() for name in {*headers, *archives, script}}


def copied_in(wheel, folders):
    """The originals of the shared libraries. auditwheel has put a hash in each name."""
    names = [re.sub(r"-[0-9a-f]{8}(?=\.so)", "", path.name) for path in (wheel / "ulpgate.libs").iterdir()]
    return {next(folder / name for folder in folders if (folder / name).exists()).resolve() for name in names}


def conda_owners(prefix):
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        texts = [*Path(record["extracted_package_dir"], "info", "licenses").rglob("*")]
        texts += [prefix / name for name in record["files"] if "share/licenses/" in name]
        origin = f"conda-forge's {record['name']} {record['version']}, build {record['build']}"
        package = Package(record["name"], origin, tuple(filter(Path.is_file, texts)), record.get("license", ""))
        yield from ((prefix / name, package) for name in record["files"])


def python_owners():
    for found in metadata.distributions():
        files = [file.locate().resolve() for file in found.files or []]
        texts = tuple(file for file in files if re.match(r"LICEN[CS]E|COPYING|NOTICE", file.name))
        package = Package(found.name, f"the Python package {found.name} {found.version}", texts)
        yield from ((file, package) for file in files)


def debian_owners(files):
    search = subprocess.run(["dpkg-query", "--search", *files], stdout=subprocess.PIPE, text=True, check=False)
    packages = {}
    for name, file in re.findall(r"^([^\s:,]+)\S*: (/.*)$", search.stdout, re.MULTILINE):
        if name not in packages:
            source, version = output("dpkg-query", "-Wf", "${source:Package} ${source:Version}", name).split()
            text = Path("/usr/share/doc", name, "copyright")
            packages[name] = Package(source, f"Debian's source package {source} {version}", (text,))
        yield Path(file), packages[name]


def packages_of(files, prefix, build):
    owners = dict(conda_owners(prefix)) | dict(python_owners())
    ours = [build, *(folder for folder in ROOT.iterdir() if folder != build.parent)]
    theirs = {file for file in files if file in owners or not any(map(file.is_relative_to, ours))}
    owners |= debian_owners(theirs - owners.keys())
    if unowned := theirs - owners.keys():
        sys.exit(f"The wheel was built from {min(unowned)}, whose licence is unknown: no package owns it.")
    return {owners[file] for file in theirs if owners[file].name not in EXEMPT}


def cited_licences(package):
    """The standard texts that a package names and may not hold."""
    text = "".join(file.read_text(errors="replace") for file in package.licences)
    names = set(re.findall(r"common-licenses/([\w.-]*\w)", text))
    terms = " ".join([package.terms, *re.findall(r"^License: .*", text, re.MULTILINE)])
    names |= set(re.findall(r"L?GPL-\d(?:\.1)?", terms))
    if names & {"LGPL", "LGPL-3"}:
        names.add("GPL-3")  # of which it is a supplement
    return [COMMON_LICENCES / name for name in names]


def write_library(folder, packages):
    texts = [text for package in packages for text in (*package.licences, *cited_licences(package))]
    origins = sorted({package.origin for package in packages})
    if not any(package.licences for package in packages):
        sys.exit(f"There is no licence file for {origins[0]}. If a package cache was emptied, remove build-wheel.")
    folder.mkdir(parents=True)
    for text in sorted(set(texts)):
        copy = folder / text.name
        while copy.exists() and copy.read_bytes() != text.read_bytes():
            copy = copy.with_name(f"{text.parent.name}-{copy.name}")
        shutil.copyfile(text, copy)
    (folder / "ORIGIN").write_text("".join(f"From {origin}.\n" for origin in origins))


def main(wheel, build, prefix, library_path):
    wheel, build, prefix = (Path(folder).resolve() for folder in (wheel, build, prefix))
    files = built_from(build) | copied_in(wheel, [Path(folder) for folder in library_path.split(os.pathsep)])
    libraries = {}
    for package in packages_of(files, prefix, build):
        libraries.setdefault(LIBRARIES.get(package.name, package.name), []).append(package)
    (information,) = wheel.glob("*.dist-info")
    for library, packages in libraries.items():
        write_library(information / "licenses" / library, packages)
    print("Added the licences of", ", ".join(sorted(libraries)))


if __name__ == "__main__":
    main(*sys.argv[1:])
