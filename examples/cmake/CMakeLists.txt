# A project of your own. Point CMAKE_PREFIX_PATH at the unpacked archive, or set SPINDLE_REPOSITORY to build from source.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

if(SPINDLE_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(spindle GIT_REPOSITORY ${SPINDLE_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(spindle)
else()
  find_package(spindle 0.1 REQUIRED)
endif()

add_executable(app ../digits/classify_digit.cpp)
target_link_libraries(app PRIVATE spindle::spindle)
