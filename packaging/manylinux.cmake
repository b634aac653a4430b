# The toolchain file of the manylinux_2_28 wheel. wheel.sh makes the folders that it names.
cmake_path(SET work NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-wheel)
list(APPEND CMAKE_PREFIX_PATH ${work}/toolchain)
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)

# The system's C++ runtime gives all that GCC 7's had, and only the rest is linked in, as in Red Hat's toolsets. So a
# process has one runtime, which it shares with PyTorch and with plugins from any compiler.
file(CONFIGURE OUTPUT ${work}/link/libstdc++.so CONTENT "INPUT(\"${work}/runtime/lib/libstdc++.so.6\" -l:libstdc++.a)\n")
file(CONFIGURE OUTPUT ${work}/link/libgcc_s.so CONTENT "INPUT(\"${work}/runtime/lib/libgcc_s.so.1\" -lgcc)\n")

string(JOIN " " flags
  -pthread "-idirafter '${work}/headers'" "-L'${work}/link'" "-Wl,-rpath-link,'${work}/toolchain/lib'"
  -Wl,--exclude-libs,libstdc++.a
  -Wl,--no-undefined     # auditwheel cannot tell that a symbol with no version is missing from the older system
  -DHWY_BROKEN_EMU128=1  # keeps the target that `--oracle-isa scalar` names, which Highway replaces from GCC 12.3 on
  -w)                    # warnings are the ordinary build's job, and GCC 12.4 gives many false ones
# The flags go into the compilers, since the build also calls them without CMake's flags, for the emulated kernels.
foreach(name gcc g++)
  file(CONFIGURE OUTPUT ${work}/bin/${name}
       CONTENT "#!/bin/sh\nexec '${work}/toolchain/bin/x86_64-conda-linux-gnu-${name}' ${flags} \"$@\"\n" @ONLY)
  file(CHMOD ${work}/bin/${name} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
set(CMAKE_C_COMPILER ${work}/bin/gcc)
set(CMAKE_CXX_COMPILER ${work}/bin/g++)
set(CMAKE_CUDA_HOST_COMPILER ${work}/bin/g++)
set(CMAKE_CUDA_COMPILER ${work}/toolchain/bin/nvcc)
set(CUDAToolkit_ROOT ${work}/toolchain/targets/x86_64-linux)

set(ULPGATE_BUNDLE_LIBRARIES OFF CACHE BOOL "auditwheel does it")
# These would bring in libraries that are large, or were built for a newer glibc.
set(CUDNN_LIBRARY OFF CACHE FILEPATH "")
set(DNNL_LIBRARY OFF CACHE FILEPATH "")
set(XNNPACK_LIBRARY OFF CACHE FILEPATH "")
