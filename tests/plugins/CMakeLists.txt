# The libraries that the tests of the command line load.
function(ulpgate_test_plugin source)
  cmake_path(GET source STEM name)
  add_library(test-plugin-${name} MODULE ${source})
  target_link_libraries(test-plugin-${name} PRIVATE headers ${ARGN})
  set_target_properties(test-plugin-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins)
endfunction()

ulpgate_test_plugin(${PROJECT_SOURCE_DIR}/examples/my_cross_entropy.cpp)
ulpgate_test_plugin(${PROJECT_SOURCE_DIR}/examples/stray_read.cpp)
ulpgate_test_plugin(no_entry_point.c)
ulpgate_test_plugin(numeric.cpp)
ulpgate_test_plugin(plain_c.c m)
ulpgate_test_plugin(unruly.cpp)

file(GLOB zoo CONFIGURE_DEPENDS ../zoo/*.cpp)
ulpgate_test_plugin(../zoo/zoo.hpp)
target_sources(test-plugin-zoo PRIVATE ${zoo})
target_include_directories(test-plugin-zoo PRIVATE ${PROJECT_SOURCE_DIR})

if(TARGET plugin-onednn)
  ulpgate_test_plugin(onednn_direct.c ${DNNL_LIBRARY})
endif()
