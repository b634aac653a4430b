ulpgate_library(fuzz)
# The fuzzers of ulpgate itself link this library, and have their own entry points.
set_source_files_properties(job.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(fuzz PUBLIC properties PRIVATE ${LIBFUZZER_LIBRARY})
# A plugin that was built with -fsanitize=fuzzer-no-link reports its coverage through these.
target_link_options(fuzz INTERFACE LINKER:--export-dynamic-symbol=__sanitizer_cov_*,--export-dynamic-symbol=__sancov_*)
