ulpgate_library(properties)
target_link_libraries(properties PUBLIC oracles PRIVATE rapidcheck TBB::tbb)
