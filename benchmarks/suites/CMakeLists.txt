find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spindle_suites ${sources} ../libraries/cases.cpp)
# Compiled for build speed: the code that is timed is in the library.
target_compile_options(spindle_suites PRIVATE -O1)
target_include_directories(spindle_suites PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spindle_suites PRIVATE spindle benchmark::benchmark)
