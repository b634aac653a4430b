if(HAS_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS *.cu)
  foreach(source IN LISTS cuda_sources)
    cmake_path(GET source STEM name)
    ulpgate_implementation(${name} ${source})
  endforeach()
  target_compile_options(plugin-cuda-fixed PRIVATE -UNDEBUG)  # or CUDA 12 does not declare the drop-ins' assertion
endif()

# cuda-fast-math differs from cuda-standard only in the GPU's own rounding, which the emulation does not have.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.cuh ../fixed_options.hpp ../../dropins/*.cuh ../../dropins/call.hpp
     ${PROJECT_SOURCE_DIR}/include/fixed.hpp ${PROJECT_SOURCE_DIR}/include/*.cuh
     ${PROJECT_SOURCE_DIR}/include/plugin.h* ${PROJECT_SOURCE_DIR}/src/emulation/include/* ${PROJECT_SOURCE_DIR}/src/emulation/compiler/*)
foreach(name cuda-standard cuda-fixed)
  set(library ${PROJECT_BINARY_DIR}/lib/ulpgate/${name}-emulated.so)
  add_custom_command(OUTPUT ${library} DEPENDS ${name}.cu ${headers} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} $<TARGET_FILE:emulated-nvcc> -o ${library}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -- -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
  add_custom_target(plugin-${name}-emulated ALL DEPENDS ${library})
  add_dependencies(plugin-${name}-emulated emulation)
  add_dependencies(implementations plugin-${name}-emulated)
  install(PROGRAMS ${library} DESTINATION lib/ulpgate)
  ulpgate_lint_cuda(${name}.cu)
endforeach()
