#!/usr/bin/env bash
# Writes the manylinux_2_28 wheel and the source distribution to dist/. ./dev wheel installs Debian's packages first.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build-wheel

conda() { micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"; }

# The other libraries are Debian's, as in every other build. Its fmt, libzip and oneTBB need too new a glibc.
# Later builds of conda-forge's fmt and oneTBB need too new a libstdc++.
toolchain=(gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 fmt=9.1.0 libzip=1 tbb-devel=2021.5)
# Every driver from 525 on runs what CUDA 12 builds. Its runtime is linked in.
toolchain+=(cuda-version=12.6 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static)
# The newest that manylinux_2_28 allows.
runtime=(libgcc-ng=7.5 libstdcxx-ng=7.5)
tools=(python=3.12 pip patchelf)

# Everything in the folder holds its own absolute path, and Ninja would not notice a change in the toolchain's flags.
recipe="$work ${toolchain[*]} ${runtime[*]} ${tools[*]} $(sha256sum <packaging/manylinux.cmake)"
if [[ $(cat "$work/recipe" 2>/dev/null) != "$recipe" ]]; then
  rm -rf "$work"
  conda "$work/toolchain" "${toolchain[@]}"
  conda "$work/runtime" --no-deps "${runtime[@]}"
  conda "$work/tools" "${tools[@]}"
  # Or every library would keep this folder on its search path.
  sed -i 's/%{!static:-rpath [^}]*}//' "$work"/toolchain/lib/gcc/*/*/specs
  echo "$recipe" >"$work/recipe"
fi

# Debian's headers without those of its glibc, which libstdc++ would detect and use.
rm -rf "$work/headers"
mkdir "$work/headers"
printf '%s\n' /usr/include/{,x86_64-linux-gnu/}* | grep -vxFf <(dpkg-query --listfiles libc6-dev linux-libc-dev) |
  xargs -d '\n' ln -sft "$work/headers"

python=$work/tools/bin/python
"$python" -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' \
  <pyproject.toml >"$work/requirements.txt"
"$python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
  'auditwheel>=6.8' build wheel --requirement "$work/requirements.txt"

rm -rf "$work"/{built,repaired,unpacked}
# An isolated build has a new environment each time, and would compile everything again.
"$python" -m build --no-isolation --sdist --wheel --outdir "$work/built" -Cbuild-dir="$work/cmake" \
  -Ccmake.args="-GNinja;--toolchain=$PWD/packaging/manylinux.cmake"

libraries=$work/toolchain/lib:/usr/lib/x86_64-linux-gnu
PATH=$work/tools/bin:$PATH "$python" -m auditwheel repair --plat manylinux_2_28_x86_64 --only-plat \
  --ldpaths "$libraries" --wheel-dir "$work/repaired" "$work"/built/*.whl

"$python" -m wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
"$python" packaging/licences.py "$work"/unpacked/* "$work/cmake" "$work/toolchain" "$libraries"
mkdir -p dist
"$python" -m wheel pack --dest-dir dist "$work"/unpacked/*
cp "$work"/built/*.tar.gz dist
