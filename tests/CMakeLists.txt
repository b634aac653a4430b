find_package(GTest REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit-tests ${unit_tests})
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ON)
target_link_libraries(unit-tests PRIVATE engine local-kernel Boost::headers PkgConfig::MPFR GTest::gtest_main)
target_compile_options(unit-tests PRIVATE -O1)

add_subdirectory(plugins)
add_subdirectory(self_fuzz)
