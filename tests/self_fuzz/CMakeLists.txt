add_executable(bound-fuzzer bound.cpp)
target_link_libraries(bound-fuzzer PRIVATE fuzz reports ${LIBFUZZER_LIBRARY})

# It names its sources, so that the sanitizers' build need not compile the oracles. test_self_fuzz.py builds it.
add_executable(parser-fuzzer EXCLUDE_FROM_ALL parsers.cpp)
target_include_directories(parser-fuzzer PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/properties
                                                 ${PROJECT_BINARY_DIR}/reports)
target_link_libraries(parser-fuzzer PRIVATE headers fmt::fmt nlohmann_json::nlohmann_json CLI11::CLI11 TBB::tbb
                                            PkgConfig::LIBZIP ${LIBCSV_LIBRARY})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(folders reports src/core src/inputs src/support)
  list(TRANSFORM folders REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.cpp")
  file(GLOB_RECURSE parsers ${folders})
  set(files fuzz/corpus/entry fuzz/corpus/first_format oracles/matrices/memory properties/generate/random
            properties/generate/shapes src/cli/arguments src/runner/process/machine
            src/runner/process/protocol)
  list(TRANSFORM files REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1.cpp")
  list(APPEND parsers ${files})
  target_sources(parser-fuzzer PRIVATE ${parsers})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(parser-fuzzer PRIVATE ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -w
                                               -ffunction-sections)
  target_compile_definitions(parser-fuzzer PRIVATE ULPGATE_VERSION="0")
  # Or it would need what the rest of those files calls.
  target_link_options(parser-fuzzer PRIVATE ${sanitizers} LINKER:--gc-sections)
endif()
