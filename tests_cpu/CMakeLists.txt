find_package(GTest REQUIRED)
include(GoogleTest)

# Tests are compiled for build speed: the code that they exercise is in the library.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC spindle GTest::gtest_main)
target_compile_options(test_support PRIVATE -O2)

# Each folder mirrors a layer and becomes one program, FOLDER_tests. A sanitizer can watch those labelled engine.
add_custom_target(engine_tests)
foreach(layer array execution blas ops helpers graph formats fuzz cli c performance)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/fuzzer\\.cpp$")
  add_executable(${layer}_tests ${sources})
  target_link_libraries(${layer}_tests PRIVATE test_support)
  set(label front)
  if(NOT layer MATCHES "^(cli|c|performance)$")
    set(label engine)
    add_dependencies(engine_tests ${layer}_tests)
  endif()
  gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES LABELS ${label})
endforeach()

find_package(nlohmann_json REQUIRED)
target_link_libraries(cli_tests PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(cli_tests PRIVATE
  SPINDLE_PROGRAM="$<TARGET_FILE:spindle_cli>" CMAKE_PROGRAM="${CMAKE_COMMAND}")
add_dependencies(cli_tests spindle_cli)
target_link_libraries(graph_tests PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(formats_tests PRIVATE nlohmann_json::nlohmann_json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formats/nd4j_cases.tar.xz)
file(REMOVE_RECURSE ${CMAKE_CURRENT_BINARY_DIR}/nd4j_cases)
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/formats/nd4j_cases.tar.xz)
# Only the sanitize preset can link it.
add_executable(spindle_fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cpp fuzz/exercise.cpp)
target_include_directories(spindle_fuzzer PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(spindle_fuzzer PRIVATE spindle -fsanitize=fuzzer)
set_property(SOURCE formats/samediff_test.cpp fuzz/damaged_files_test.cpp PROPERTY COMPILE_DEFINITIONS
  ND4J_CASES="${CMAKE_CURRENT_BINARY_DIR}/nd4j_cases")
target_link_libraries(helpers_tests PRIVATE ${CMAKE_DL_LIBS})

find_package(dlpack REQUIRED)
target_link_libraries(c_tests PRIVATE spindle::c dlpack::dlpack)
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  foreach(library IN ITEMS c jni openblas)
    if(TARGET spindle_${library})
      add_test(NAME Standalone.${library}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/c/check_standalone.sh $<TARGET_FILE:spindle_${library}> "spindle_|JNI_On")
    endif()
  endforeach()
endif()
