# The libraries that the tests of the command line load.
function(ulpgate_test_plugin source)
  cmake_path(GET source STEM name)
  ulpgate_plugin(${name} test-plugins ${source} ${ARGN})
endfunction()

ulpgate_test_plugin(${PROJECT_SOURCE_DIR}/examples/my_cross_entropy.cpp)
ulpgate_test_plugin(${PROJECT_SOURCE_DIR}/examples/stray_read.cpp)
ulpgate_test_plugin(no_entry_point.c)
ulpgate_test_plugin(numeric.cpp)
ulpgate_test_plugin(plain_c.c m)
ulpgate_test_plugin(unruly.cpp)

# On the header of the first release, which lies beside their source.
ulpgate_plugin(released test-plugins ../data/released/0.1.0/plugin.c m)
ulpgate_plugin(released_promises test-plugins ../data/released/0.1.0/plugin.c m)
target_compile_definitions(plugin-released_promises PRIVATE ASSERT_PROMISES)

file(GLOB zoo CONFIGURE_DEPENDS ../zoo/*.cpp)
ulpgate_test_plugin(../zoo/zoo.hpp)
target_sources(plugin-zoo PRIVATE ${zoo})
ulpgate_plugin(zoo_calls test-plugins ../zoo/calls/options.cpp)
ulpgate_plugin(zoo_matrices test-plugins ../zoo/matrices/plugin.cpp)
target_sources(plugin-zoo_matrices PRIVATE ../zoo/matrices/attention.cpp ../zoo/matrices/linear.cpp)

foreach(name faults intrinsics styles)
  ulpgate_lint_cuda(../zoo/cuda/${name}.cu)
endforeach()
foreach(source unruly_gpu.cu ${PROJECT_SOURCE_DIR}/examples/my_softmax.cu)
  if(HAS_CUDA)
    ulpgate_test_plugin(${source})
  endif()
  ulpgate_lint_cuda(${source})
endforeach()
