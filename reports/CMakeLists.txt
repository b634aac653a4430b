ulpgate_library(reports)
target_link_libraries(reports PUBLIC vocabulary PRIVATE nlohmann_json::nlohmann_json)
