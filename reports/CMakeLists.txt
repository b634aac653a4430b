ulpgate_library(reports)
target_link_libraries(reports PUBLIC vocabulary PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(reports PRIVATE -O1)  # more takes far longer to build, and gains nothing
# The reader and the writer each have a Json of their own.
set_source_files_properties(json_write.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
