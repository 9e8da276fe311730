# The engine's side knows nothing of Vulkan's headers or library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp kernels/*.cpp)
target_sources(spindle PRIVATE ${sources})

find_package(Vulkan QUIET COMPONENTS glslc)
find_path(VMA_INCLUDE_DIR vma/vk_mem_alloc.h)
if(NOT Vulkan_FOUND OR NOT VMA_INCLUDE_DIR)
  message(STATUS "No Vulkan loader, glslc or Vulkan Memory Allocator: building without the vulkan helper")
  return()
endif()

# Each shader is compiled twice, since a device without 16-bit storage refuses any code that mentions it.
# With -O, a driver has less to do for each pipeline: a load on lavapipe is a fifth shorter.
file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)
foreach(shader IN LISTS shaders)
  cmake_path(GET shader STEM stem)
  foreach(halves 0 1)
    set(name ${stem}_${halves})
    add_custom_command(OUTPUT ${name}.inc
      COMMAND Vulkan::glslc --target-env=vulkan1.1 -Werror -O -DHALVES=${halves} -mfmt=c -MD -MF ${name}.d
              -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc ${shader}
      DEPENDS ${shader} DEPFILE ${name}.d)
    list(APPEND compiled ${name}.inc)
    string(APPEND arrays "const uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n")
    string(APPEND entries "{\"${name}\", ${name}},\n")
  endforeach()
endforeach()
configure_file(module/shaders.cpp.in shaders.cpp @ONLY)

# Only programs that may run on a GPU depend on this target.
file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
add_library(spindle_vulkan MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/shaders.cpp ${compiled})
target_include_directories(spindle_vulkan PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(spindle_vulkan SYSTEM PRIVATE ${VMA_INCLUDE_DIR})
target_compile_definitions(spindle_vulkan PRIVATE VMA_VULKAN_VERSION=1001000 VMA_STATS_STRING_ENABLED=0)
target_link_libraries(spindle_vulkan PRIVATE Vulkan::Vulkan Threads::Threads)
target_link_options(spindle_vulkan PRIVATE -static-libstdc++ -static-libgcc $<$<CONFIG:Release>:-s>
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/module/exports.map,--gc-sections,--as-needed ${no_undefined})
remove_rpath(spindle_vulkan)
install(TARGETS spindle_vulkan LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
