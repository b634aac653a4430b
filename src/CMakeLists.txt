ulpgate_library(vocabulary vocabulary)
target_link_libraries(vocabulary PUBLIC headers fmt::fmt)

ulpgate_library(runner runner)
target_link_libraries(runner PUBLIC vocabulary PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

ulpgate_library(inputs inputs)
target_link_libraries(inputs PUBLIC properties)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
target_compile_definitions(ulpgate PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ulpgate PRIVATE inputs properties reports runner CLI11::CLI11 TBB::tbb)
install(TARGETS ulpgate)

add_subdirectory(implementations)

# The Python worker, for a program that pip did not install.
if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/lib/ulpgate/python SYMBOLIC)
  install(DIRECTORY python DESTINATION lib/ulpgate FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
endif()
