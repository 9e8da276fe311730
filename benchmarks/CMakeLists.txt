add_executable(spindle_ceilings ceilings.cpp)
target_include_directories(spindle_ceilings PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spindle_ceilings PRIVATE spindle hwy::hwy)

add_executable(spindle_text_stream text_stream.cpp)
target_link_libraries(spindle_text_stream PRIVATE spindle)

add_executable(spindle_training training.cpp)
target_link_libraries(spindle_training PRIVATE spindle)

add_executable(spindle_generate generate.cpp)
target_link_libraries(spindle_generate PRIVATE spindle)

add_library(spindle_eager_loop MODULE eager_loop.c)
target_link_libraries(spindle_eager_loop PRIVATE spindle::c)

add_executable(spindle_packing EXCLUDE_FROM_ALL packing.cpp)
target_link_libraries(spindle_packing PRIVATE spindle)

find_package(OpenBLAS CONFIG QUIET)
find_package(dnnl CONFIG QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenBLAS_FOUND AND dnnl_FOUND AND OpenMP_FOUND)
  add_subdirectory(libraries)
endif()

add_subdirectory(suites)
