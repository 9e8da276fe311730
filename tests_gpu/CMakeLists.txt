find_package(GTest REQUIRED)
find_package(Vulkan REQUIRED)
find_package(nlohmann_json REQUIRED)
add_compile_options(-O0)

# The CPU helpers' case lists. kernel_cases.cpp runs them on the device, in place of test_support's function.
set(cpu ${PROJECT_SOURCE_DIR}/tests_cpu)
set(lists convolution_kernels data_movement elementwise matmul_kernels packing pooling reductions sampling_kernels)
list(TRANSFORM lists REPLACE ".+" "${cpu}/helpers/\\0_test.cpp")

file(GLOB sources CONFIGURE_DEPENDS *.cpp support/*.cpp)
add_executable(gpu_tests ${sources} ${lists} ${cpu}/graph/test_graph.cpp ${cpu}/cli/cli_fixture.cpp)
target_include_directories(gpu_tests PRIVATE .)
target_link_libraries(gpu_tests PRIVATE test_support Vulkan::Headers nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# The module then calls the functions of support/driver.cpp, rather than the loader's.
target_link_options(gpu_tests PRIVATE
  -Wl,--export-dynamic-symbol=vkCreateInstance,--export-dynamic-symbol=vkQueueSubmit)
# By the search path, so that the tests can be moved to another machine.
set_source_files_properties(${cpu}/cli/cli_fixture.cpp PROPERTIES COMPILE_DEFINITIONS SPINDLE_PROGRAM="spindle")
add_dependencies(gpu_tests spindle_cli)

# Apart, so that the folder for other machines need not hold the engine twice.
add_executable(gpu_c_tests c/c_api_test.cpp)
target_link_libraries(gpu_c_tests PRIVATE test_support spindle::c)
add_dependencies(gpu_c_tests spindle_vulkan)

# Tiles and split sums follow the number of compute units, so the tests play a large GPU and a small one.
# Only the second uses cooperative matrices, which a software device takes seconds to compile.
cmake_path(GET Vulkan_LIBRARY PARENT_PATH libraries)
set(share ${libraries}/../share/vulkan)
function(add_gpu_test name program variables filter)
  add_test(NAME Vulkan.${name} COMMAND ${program} --gtest_filter=${filter} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Vulkan.${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${variables}"
    ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY};VK_ADD_DRIVER_FILES=path_list_append:${share}/icd.d;VK_ADD_LAYER_PATH=path_list_append:${share}/explicit_layer.d")
endfunction()
add_gpu_test(LargeDevice gpu_tests SPINDLE_VULKAN_UNITS=48 *)
add_gpu_test(SmallDevice gpu_tests "SPINDLE_VULKAN_UNITS=1;SPINDLE_VULKAN_MATRICES=1" DeviceKernels.*)
add_gpu_test(FromC gpu_c_tests "LD_LIBRARY_PATH=${libraries}" *)

# Here, because some of the manual's examples need a device.
add_executable(manual_tests manual/manual_test.cpp manual/listing.c)
target_link_libraries(manual_tests PRIVATE test_support spindle::c)
add_dependencies(manual_tests spindle_cli spindle_vulkan)
add_gpu_test(Manual manual_tests "" *)
