ulpgate_library(vocabulary vocabulary)
target_link_libraries(vocabulary PUBLIC headers fmt::fmt)

ulpgate_library(runner runner)
target_link_libraries(runner PUBLIC vocabulary PRIVATE reports nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

ulpgate_library(inputs inputs)
target_link_libraries(inputs PUBLIC properties
                             PRIVATE reports nlohmann_json::nlohmann_json PkgConfig::LIBZIP ${LIBCSV_LIBRARY})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
set_target_properties(ulpgate PROPERTIES UNITY_BUILD ON)
target_compile_definitions(ulpgate PRIVATE ULPGATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ulpgate PRIVATE fuzz inputs properties reports runner CLI11::CLI11 TBB::tbb)
target_compile_options(ulpgate PRIVATE -O1)  # parses and prints; more takes far longer to build, and gains nothing

add_subdirectory(implementations)
