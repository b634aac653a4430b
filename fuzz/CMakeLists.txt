ulpgate_library(fuzz)
target_link_libraries(fuzz PUBLIC properties PRIVATE ${LIBFUZZER_LIBRARY})
# A plugin that was built with -fsanitize=fuzzer-no-link reports its coverage through these.
target_link_options(fuzz INTERFACE LINKER:--export-dynamic-symbol=__sanitizer_cov_*,--export-dynamic-symbol=__sancov_*)
