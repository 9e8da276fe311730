# A project of its own, for a cross compiler: the ops, their kernels and the kernels' tests.
cmake_minimum_required(VERSION 3.25)
project(spindle_neon CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Only headers are taken from here, which are the same for any processor.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_package(Threads REQUIRED)
set(GOOGLETEST_SOURCES /usr/src/googletest CACHE PATH "Where Debian's googletest package puts them")
if(NOT EXISTS ${GOOGLETEST_SOURCES})
  message(FATAL_ERROR "GoogleTest's sources are not in ${GOOGLETEST_SOURCES}: install Debian's googletest package")
endif()
set(gtest ${GOOGLETEST_SOURCES}/googletest)
add_library(gtest STATIC ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${gtest}/include PRIVATE ${gtest})

get_filename_component(root ../.. ABSOLUTE)
file(GLOB_RECURSE engine CONFIGURE_DEPENDS
  ${root}/src/array/*.cpp ${root}/src/execution/*.cpp ${root}/src/ops/*.cpp ${root}/src/graph/*.cpp ${root}/src/helpers/*.cpp)
list(FILTER engine EXCLUDE REGEX "/module(\\.cpp|/)|/helpers/cpu/")
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${root}/blas/*.cpp ${root}/src/helpers/cpu/*.cpp)
file(GLOB tests CONFIGURE_DEPENDS *.cpp ../blas/*.cpp ../helpers/*.cpp)
list(FILTER tests EXCLUDE REGEX "/library_helpers_test")

add_executable(neon_tests ${engine} ${kernels} ${root}/src/linking/shared_library_symbols.cpp ${tests}
  ../support/arrays.cpp ../support/calls.cpp ../support/files.cpp ../support/kernels.cpp)
target_compile_options(neon_tests PRIVATE -O2 -fno-math-errno -Wall -Wextra -Werror -Wno-missing-field-initializers
  -Wno-psabi -idirafter ${HIGHWAY_INCLUDE_DIR})
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(neon_tests PRIVATE NDEBUG SPINDLE_VERSION="")
target_include_directories(neon_tests PRIVATE .. ${root} ${root}/src ${root}/include)
target_link_options(neon_tests PRIVATE -static-libstdc++ -static-libgcc)
target_link_libraries(neon_tests PRIVATE gtest Threads::Threads ${CMAKE_DL_LIBS})

enable_testing()
include(GoogleTest)
# That one test takes five minutes under the emulator.
gtest_discover_tests(neon_tests TEST_FILTER -QuantizedKernels.MatchOnLargeAndMatrixVectorShapes
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${root})
