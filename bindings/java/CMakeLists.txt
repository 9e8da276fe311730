find_program(JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
find_package(Python3 COMPONENTS Interpreter)
if(JAVAC)
  file(REAL_PATH ${JAVAC} javac)
  cmake_path(GET javac PARENT_PATH jdk_bin)
  find_path(JNI_INCLUDE_DIR jni.h HINTS ${jdk_bin}/../include)
endif()
if(NOT JNI_INCLUDE_DIR OR NOT Python3_FOUND)
  message(STATUS "No JDK or no Python: building without the Java binding")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS jni/*.cpp)
add_standalone_library(spindle_jni ${sources})
target_include_directories(spindle_jni SYSTEM PRIVATE ${JNI_INCLUDE_DIR} ${JNI_INCLUDE_DIR}/linux)
target_link_options(spindle_jni PRIVATE -Wl,--wrap=__cxa_atexit)

set(generated ${PROJECT_BINARY_DIR}/java-sources)
add_custom_command(
  OUTPUT ${generated}/dev/spindle/Ops.java
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generator/generate_ops.py $<TARGET_FILE:spindle_c> ${generated}
  DEPENDS spindle_c generator/generate_ops.py generator/signatures.py)

# All that Maven takes from this build.
add_custom_target(spindle_java_parts DEPENDS spindle_jni ${generated}/dev/spindle/Ops.java)
if(TARGET spindle_vulkan)
  add_dependencies(spindle_java_parts spindle_vulkan)
endif()
