find_package(Protobuf CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(spindle_common OBJECT ${sources})
target_include_directories(spindle_common PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(spindle_common PUBLIC SPINDLE_VERSION="${PROJECT_VERSION}")

# A library that holds the engine and its C++ runtime, and exports only what exports.map in the calling folder names.
# It is linked from the objects of libspindle.so, so the engine is compiled once.
function(add_standalone_library name)
  add_library(${name} SHARED ${ARGN} $<TARGET_OBJECTS:spindle> $<TARGET_OBJECTS:spindle_generated>)
  target_link_libraries(${name} PRIVATE spindle_common $<TARGET_FILE:protobuf::libupb> Threads::Threads ${CMAKE_DL_LIBS})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc $<$<CONFIG:Release>:-s>
                      -Wl,--version-script=${exports},--gc-sections,--as-needed ${no_undefined})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
  add_dependencies(${name} spindle)
  remove_rpath(${name})
endfunction()

add_subdirectory(c)
add_subdirectory(java)
