include(page/embed.cmake)

ulpgate_library(reports)
target_include_directories(reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(reports PUBLIC vocabulary PRIVATE Boost::headers nlohmann_json::nlohmann_json)
target_compile_options(reports PRIVATE -O1)  # more takes far longer to build, and gains nothing
