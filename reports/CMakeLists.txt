ulpgate_library(reports)
target_link_libraries(reports PUBLIC vocabulary PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(reports PRIVATE -O1)  # more takes far longer to build, and gains nothing
