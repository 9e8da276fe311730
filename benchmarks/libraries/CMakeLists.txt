find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spindle_vs_libraries EXCLUDE_FROM_ALL ${sources})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(spindle_vs_libraries PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(spindle_vs_libraries SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(spindle_vs_libraries PRIVATE spindle CLI11::CLI11 ${OpenBLAS_LIBRARIES} DNNL::dnnl OpenMP::OpenMP_CXX)
