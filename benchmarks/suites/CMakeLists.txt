find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spindle_suites ${sources} ../libraries/cases.cpp)
# Compiled for build speed: the code that is timed is in the library.
target_compile_options(spindle_suites PRIVATE -O1)
# glibc 2.28 has only mallinfo(), which later ones deprecate.
set_source_files_properties(convolution_sweep.cpp PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
target_include_directories(spindle_suites PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spindle_suites PRIVATE spindle benchmark::benchmark)
