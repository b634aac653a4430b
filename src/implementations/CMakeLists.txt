# Each implementation is a plugin like a user's, in the folder where the program looks for them.
function(ulpgate_implementation source)
  cmake_path(GET source STEM name)
  add_library(plugin-${name} MODULE ${source})
  target_link_libraries(plugin-${name} PRIVATE headers ${ARGN})
  target_include_directories(plugin-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(plugin-${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
  add_dependencies(ulpgate plugin-${name})
  install(TARGETS plugin-${name} DESTINATION lib/ulpgate)
endfunction()

file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
foreach(source IN LISTS cpu_sources)
  ulpgate_implementation(${source})
endforeach()

# A vendor whose library is missing is left out, and is then listed as unavailable.
include(CheckSymbolExists)
find_library(DNNL_LIBRARY dnnl)
if(DNNL_LIBRARY)
  set(CMAKE_REQUIRED_LIBRARIES ${DNNL_LIBRARY})
  unset(HAS_ONEDNN_2 CACHE)
  check_symbol_exists(dnnl_softmax_v2_forward_desc_init oneapi/dnnl/dnnl.h HAS_ONEDNN_2)
  if(HAS_ONEDNN_2)
    ulpgate_implementation(vendor/onednn.cpp ${DNNL_LIBRARY})
  endif()
endif()
