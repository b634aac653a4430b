# The program, the headers, the manual, the schema and find_package(ulpgate). A wheel holds the same under ulpgate/_native.
include(CMakePackageConfigHelpers)

# add_subdirectory() offers what find_package() does.
add_executable(ulpgate::ulpgate ALIAS ulpgate)
include(cmake/ulpgate-add-test.cmake)

install(TARGETS ulpgate RUNTIME_DEPENDENCY_SET libraries EXPORT ulpgate RUNTIME DESTINATION bin)
install(TARGETS headers EXPORT ulpgate)
set(public_headers fixed.hpp fixed_matrices.hpp half.hpp plugin.cuh plugin.h plugin.hpp plugin_matrices.hpp)
list(TRANSFORM public_headers PREPEND include/ulpgate/)
install(FILES ${public_headers} DESTINATION include/ulpgate)
install(DIRECTORY include/ulpgate/cuda include/ulpgate/highway DESTINATION include/ulpgate)
install(FILES docs/results.schema.json README.md CHANGELOG.md DESTINATION share/ulpgate)
install(DIRECTORY docs results DESTINATION share/ulpgate)
install(EXPORT ulpgate NAMESPACE ulpgate:: FILE ulpgate-targets.cmake DESTINATION lib/cmake/ulpgate)
write_basic_package_version_file(ulpgate-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ulpgate-config.cmake cmake/ulpgate-add-test.cmake ${PROJECT_BINARY_DIR}/ulpgate-config-version.cmake
        DESTINATION lib/cmake/ulpgate)

option(ULPGATE_BUNDLE_LIBRARIES "Under pip, install the program's shared libraries beside it" ON)
if(SKBUILD AND ULPGATE_BUNDLE_LIBRARIES)
  # All but the C and C++ runtimes. They stay shared, as the LGPL asks of MPFR and GMP.
  set_target_properties(ulpgate PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  set_target_properties(emulated-nvcc plugin-losses PROPERTIES INSTALL_RPATH $ORIGIN/../..)  # they run outside it
  target_link_options(ulpgate PRIVATE LINKER:--disable-new-dtags)  # so that the path serves the libraries' own needs too
  install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib
          PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+))\\.so")
endif()

if(NOT SKBUILD)
  # The Python package, for a program that pip did not install.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/python ${PROJECT_BINARY_DIR}/lib/ulpgate/python SYMBOLIC)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ulpgate)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/docs ${PROJECT_BINARY_DIR}/share/ulpgate/docs SYMBOLIC)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
  install(DIRECTORY src/python DESTINATION lib/ulpgate PATTERN __pycache__ EXCLUDE)
endif()
