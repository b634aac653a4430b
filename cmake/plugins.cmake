# Builds plugins: for the CPU, for a GPU, and from CUDA source for the emulation.

# ulpgate_plugin(NAME FOLDER SOURCE [LIBRARY...]) makes the target plugin-NAME, which is FOLDER/NAME.so in the build.
function(ulpgate_plugin name folder source)
  add_library(plugin-${name} MODULE ${source})
  target_link_libraries(plugin-${name} PRIVATE headers ${ARGN})
  target_include_directories(plugin-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(plugin-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

# Gives clang-tidy a CUDA file to read, as C++ on the emulation's headers. The target is never built.
function(ulpgate_lint_cuda source)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX REPLACE "([A-Za-z0-9_]+(<[^<>]*>)?)[ \n]*<<<([^;]*)>>>" "static_cast<void>(std::tuple(\\3)), \\1" text "${text}")
  file(CONFIGURE OUTPUT ${name}-linted.cpp CONTENT "#include <cuda_runtime.h>\n#include <tuple>\n#line 1 \"@source@\"\n@text@" @ONLY)
  add_library(linted-${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}-linted.cpp)
  target_link_libraries(linted-${name} PRIVATE headers)
  target_include_directories(linted-${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/emulation/include
                                                    ${PROJECT_BINARY_DIR}/lib/ulpgate/emulation/include)
  target_compile_options(linted-${name} PRIVATE -Wno-unknown-pragmas -Wno-undefined-internal -D__CUDACC__ -UNDEBUG
                                                -D__shared__=thread_local "-D__launch_bounds__(...)=")
endfunction()

if(ULPGATE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(ULPGATE_CUDA AND CMAKE_CUDA_COMPILER AND CUDAToolkit_FOUND)
  # Code for sm_80 runs on sm_86 and sm_89 too. The driver compiles sm_90's PTX for anything later.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "The GPUs to compile for")
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows it from 3.25.2 on
  set(HAS_CUDA ON)
endif()
