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

# Sets `result` to a C++ file that is the CUDA file `source`, apart from the syntax of its launches.
function(ulpgate_emulated_source result source)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX REPLACE "([A-Za-z0-9_]+)<<<([^\n]*)>>>" "ulpgate::emulation::launcher(\\1, \\2)" text "${text}")
  set(${result} ${CMAKE_CURRENT_BINARY_DIR}/${name}-emulated.cpp)
  file(CONFIGURE OUTPUT ${${result}} CONTENT "#line 1 \"@source@\"\n@text@" @ONLY)
  return(PROPAGATE ${result})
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

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 QUIET OPTIONAL_COMPONENTS context)
if(TARGET Boost::context)
  find_package(Threads REQUIRED)
  add_library(cuda-emulation STATIC EXCLUDE_FROM_ALL src/implementations/cuda/emulation/scheduler.cpp)
  target_include_directories(cuda-emulation BEFORE PUBLIC src/implementations/cuda/emulation/include ${PROJECT_SOURCE_DIR})
  target_link_libraries(cuda-emulation PRIVATE Boost::context Threads::Threads)
  # Device code reads memory through other types, as nvcc lets it.
  target_compile_options(cuda-emulation PUBLIC -fno-strict-aliasing -Wno-unknown-pragmas -O2)
  set_target_properties(cuda-emulation PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endif()
