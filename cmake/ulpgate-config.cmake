# What find_package(ulpgate) reads: the targets ulpgate::ulpgate and ulpgate::headers, and ulpgate_add_test.
include("${CMAKE_CURRENT_LIST_DIR}/ulpgate-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ulpgate-add-test.cmake")
