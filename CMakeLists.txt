cmake_minimum_required(VERSION 3.25)
project(ulpgate VERSION 0.1.0 LANGUAGES C CXX)

option(ULPGATE_TESTS "Build the tests and the examples" OFF)
option(ULPGATE_BENCHMARKS "Build the benchmarks" OFF)
option(ULPGATE_CUDA "Build the CUDA implementations, if there is a toolkit" ON)
set(ULPGATE_CONDA "" CACHE PATH "A conda environment with oneDNN 3 or llama.cpp")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Most of a file's compile time goes on library headers, so several are compiled as one.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "How many source files are compiled together")
# The build tree is laid out like an installation, so that the program finds its modules the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Error bounds count every rounding, so none may be fused behind their back. Nothing reads errno or exception flags.
set(host_options -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno -fno-trapping-math)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_options}>")
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)  # GCC 12 misfires inside std::string

include(cmake/dependencies.cmake)
include(cmake/plugins.cmake)

# A folder's sources as one library. It links only the folders that it may use.
function(ulpgate_library name)
  set(folder ${ARGN} .)
  list(GET folder 0 folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
endfunction()

# Writes <folder>.inl, with this declaration for each NAME.cpp in the folder.
function(ulpgate_declare folder declaration)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(lines "")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    string(REPLACE NAME ${name} line "${declaration}")
    string(APPEND lines "${line}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}.inl CONTENT "${lines}")
endfunction()

add_library(headers INTERFACE)
add_library(ulpgate::headers ALIAS headers)
target_compile_features(headers INTERFACE cxx_std_20)
target_include_directories(headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:include>)

add_subdirectory(oracles)
add_subdirectory(properties)
add_subdirectory(fuzz)
add_subdirectory(reports)
add_subdirectory(src)
include(cmake/install.cmake)

if(ULPGATE_TESTS OR ULPGATE_BENCHMARKS)
  add_library(local-kernel INTERFACE)
  target_compile_definitions(local-kernel INTERFACE ULPGATE_PLUGINS="${PROJECT_BINARY_DIR}/lib/ulpgate")
  target_link_libraries(local-kernel INTERFACE properties runner)
endif()
if(ULPGATE_TESTS)
  add_subdirectory(tests)
endif()
if(ULPGATE_BENCHMARKS)
  add_subdirectory(bench)
endif()
