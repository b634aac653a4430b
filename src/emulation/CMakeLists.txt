# lib/ulpgate/emulation holds all that checking CUDA source needs beside a C++ compiler.
set(folder ${PROJECT_BINARY_DIR}/lib/ulpgate/emulation)

ulpgate_library(cuda-compiler compiler)
target_link_libraries(cuda-compiler PUBLIC support Threads::Threads)
target_compile_options(cuda-compiler PRIVATE -O1)

add_executable(emulated-nvcc main.cpp)
target_link_libraries(emulated-nvcc PRIVATE cuda-compiler)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(ulpgate-emulation SHARED ${runtime_sources})
target_include_directories(ulpgate-emulation PRIVATE ${PROJECT_SOURCE_DIR} include)
target_link_libraries(ulpgate-emulation PRIVATE headers Boost::context fmt::fmt-header-only ${CMAKE_DL_LIBS})
target_compile_options(ulpgate-emulation PRIVATE -fno-semantic-interposition)
# As one file, so that each hook has the judging of an access inlined.
set_target_properties(ulpgate-emulation PROPERTIES UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
set_target_properties(ulpgate-emulation emulated-nvcc PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})

file(GLOB_RECURSE stand_ins CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*)
foreach(header IN LISTS stand_ins)
  configure_file(${header} ${folder}/${header} COPYONLY)
endforeach()

# CUDA's other names for what a stand-in holds.
function(also_as stand_in)
  foreach(header IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${folder}/include/${header} CONTENT "#include <${stand_in}>\n")
  endforeach()
endfunction()
also_as(cuda_runtime.h cuda.h cuda_runtime_api.h device_atomic_functions.h device_functions.h device_launch_parameters.h
        driver_types.h math_functions.h vector_functions.h vector_types.h)
also_as(cuda_fp16.h cuda_fp16.hpp)
also_as(cuda_bf16.h cuda_bf16.hpp)
also_as(cuda_pipeline_primitives.h cuda_pipeline.h)
also_as(cooperative_groups.h cooperative_groups/memcpy_async.h cooperative_groups/reduce.h cooperative_groups/scan.h)
also_as(cub/cub.cuh cub/block/block_reduce.cuh cub/util_type.cuh cub/warp/warp_reduce.cuh cuda/functional
        cuda/std/cmath cuda/std/cstdint cuda/std/functional cuda/std/limits cuda/std/type_traits cuda/std/utility)
also_as(emulation/torch_cuda.hpp ATen/cuda/Atomic.cuh ATen/cuda/CUDAContext.h ATen/cuda/Exceptions.h
        c10/cuda/CUDAException.h c10/cuda/CUDAFunctions.h c10/cuda/CUDAGuard.h c10/cuda/CUDAStream.h)
# These are often included and not used. A use is refused by its name.
also_as(cuda_bf16.h cublasLt.h cublas_v2.h cuda_fp8.h cuda_profiler_api.h cudnn.h curand.h curand_kernel.h mma.h)

add_custom_target(emulation DEPENDS emulated-nvcc ulpgate-emulation)
install(TARGETS emulated-nvcc ulpgate-emulation DESTINATION lib/ulpgate/emulation)
install(DIRECTORY ${folder}/include DESTINATION lib/ulpgate/emulation)
