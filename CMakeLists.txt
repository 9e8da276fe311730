cmake_minimum_required(VERSION 3.25)
project(spindle VERSION 0.1.0 LANGUAGES C CXX)

option(SPINDLE_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
# CMake's default is no optimisation, which a project that embeds Spindle would not expect of it.
add_compile_options($<$<CONFIG:>:-O2> $<$<CONFIG:>:-DNDEBUG>)

# Clang leaves a sanitizer's runtime to the program.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  set(no_undefined -Wl,--no-undefined)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(tools/cmake/remove_rpath.cmake)
# A later package turns this on, and the second configuring would then rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(hwy 1.4 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     src/array/*.cpp src/execution/*.cpp blas/*.cpp src/ops/*.cpp src/helpers/cpu/*.cpp src/graph/*.cpp)
file(GLOB helper_sources CONFIGURE_DEPENDS src/helpers/*.cpp)
add_library(spindle SHARED ${sources} ${helper_sources})
add_library(spindle::spindle ALIAS spindle)
target_compile_features(spindle PUBLIC cxx_std_20)
target_compile_options(spindle PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden -fno-math-errno)
# Calls inside the library skip the PLT, which also leaves the loader fewer symbols to resolve.
target_link_options(spindle PRIVATE -Wl,-Bsymbolic-functions)
target_compile_definitions(spindle PRIVATE SPINDLE_VERSION="${PROJECT_VERSION}")
target_include_directories(spindle
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/spindle>
  PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(spindle PRIVATE hwy::hwy nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

set(parts src/linking src/formats src/helpers tools/cli bindings)
if(SPINDLE_BUILD_TESTS)
  enable_testing()
  list(APPEND parts examples benchmarks tests_cpu)
endif()
foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()

if(SPINDLE_BUILD_TESTS AND TARGET spindle_vulkan)
  add_subdirectory(tests_gpu)
endif()

install(TARGETS spindle EXPORT spindle)
install(EXPORT spindle NAMESPACE spindle:: FILE spindleConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/spindle)
write_basic_package_version_file(spindleConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/spindleConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/spindle)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/spindle)
