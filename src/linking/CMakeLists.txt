# The installed library and command need nothing but glibc and GCC 11's C++ runtime.
target_sources(spindle PRIVATE shared_library_symbols.cpp)

# A target of its own keeps this out of the stand-alone libraries, which hold the whole runtime.
add_library(spindle_runtime_symbols OBJECT newer_runtime_symbols.cpp)
target_link_libraries(spindle PRIVATE $<BUILD_INTERFACE:spindle_runtime_symbols>)

set(hidden ${CMAKE_CURRENT_SOURCE_DIR}/hidden.map)
target_link_options(spindle PRIVATE -Wl,--version-script=${hidden},--as-needed)
set_target_properties(spindle PROPERTIES LINK_DEPENDS ${hidden})
