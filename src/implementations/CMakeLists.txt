# Each implementation is a plugin like a user's, in the folder where the program looks for them. One whose library or
# compiler is missing is left out, and is then listed as unavailable.
add_custom_target(implementations)
add_dependencies(implementations emulation)
function(ulpgate_implementation name source)
  ulpgate_plugin(${name} lib/ulpgate ${source} ${ARGN})
  add_dependencies(implementations plugin-${name})
  install(TARGETS plugin-${name} DESTINATION lib/ulpgate)
endfunction()

file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
foreach(source IN LISTS cpu_sources)
  cmake_path(GET source STEM name)
  ulpgate_implementation(${name} ${source})
endforeach()
target_link_libraries(plugin-fixed-simd PRIVATE hwy::hwy)

add_subdirectory(cuda)
add_subdirectory(vendor)
