find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spindle_vs_libraries EXCLUDE_FROM_ALL ${sources})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(spindle_vs_libraries PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(spindle_vs_libraries SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(spindle_vs_libraries PRIVATE spindle CLI11::CLI11 ${OpenBLAS_LIBRARIES} DNNL::dnnl OpenMP::OpenMP_CXX)

# gemmlowp is headers only, and fixes its instruction set when it is compiled.
find_path(GEMMLOWP_INCLUDE_DIR public/gemmlowp.h PATH_SUFFIXES gemmlowp PATHS /usr/include)
if(GEMMLOWP_INCLUDE_DIR AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(spindle_vs_libraries PRIVATE gemmlowp/routes.cpp)
  set_source_files_properties(gemmlowp/routes.cpp PROPERTIES COMPILE_OPTIONS "-O3;-mavx2;-mfma;-DGEMMLOWP_ENABLE_AVX2")
  target_include_directories(spindle_vs_libraries SYSTEM PRIVATE ${GEMMLOWP_INCLUDE_DIR})
  target_compile_definitions(spindle_vs_libraries PRIVATE SPINDLE_HAS_GEMMLOWP)
endif()
