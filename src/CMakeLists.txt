ulpgate_library(support support)
target_link_libraries(support PUBLIC headers fmt::fmt Boost::headers PRIVATE nlohmann_json::nlohmann_json)

ulpgate_library(core core)
target_link_libraries(core PUBLIC support PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(emulation)

ulpgate_library(runner runner)
target_link_libraries(runner PUBLIC core PRIVATE cuda-compiler nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

ulpgate_library(inputs inputs)
target_link_libraries(inputs PUBLIC properties PRIVATE nlohmann_json::nlohmann_json PkgConfig::LIBZIP ${LIBCSV_LIBRARY})

ulpgate_library(engine engine)
target_link_libraries(engine PUBLIC fuzz inputs properties reports runner)
target_compile_definitions(engine PUBLIC ULPGATE_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulpgate ${cli_sources})
set_target_properties(ulpgate PROPERTIES UNITY_BUILD ON)
target_link_libraries(ulpgate PRIVATE engine CLI11::CLI11 TBB::tbb)

# No logit passes through these. More takes far longer to build, and gains nothing.
set_property(TARGET support engine ulpgate APPEND PROPERTY COMPILE_OPTIONS -O1)
set_source_files_properties(core/json/codec.cpp runner/process/protocol.cpp
                            PROPERTIES COMPILE_OPTIONS -O1 SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(implementations)

# The drop-ins' kernels. With OpenMP they run on PyTorch's own threads, and without it on one.
find_package(OpenMP COMPONENTS CXX)
ulpgate_plugin(losses lib/ulpgate/dropins dropins/call.cpp hwy::hwy $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_sources(plugin-losses PRIVATE dropins/torch.cpp dropins/xla.cpp)
add_dependencies(implementations plugin-losses)
install(TARGETS plugin-losses DESTINATION lib/ulpgate/dropins)
