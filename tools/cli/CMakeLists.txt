find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spindle_cli ${sources})
set_target_properties(spindle_cli PROPERTIES OUTPUT_NAME spindle)
# CLI11's code is compiled once, in cli11.cpp. Nothing here is hot, so it is all compiled for build speed.
target_compile_definitions(spindle_cli PRIVATE CLI11_COMPILE SPINDLE_VERSION="${PROJECT_VERSION}")
target_compile_options(spindle_cli PRIVATE -O1)
target_link_libraries(spindle_cli PRIVATE
  spindle spindle_runtime_symbols CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
if(TARGET spindle_vulkan)
  add_dependencies(spindle_cli spindle_vulkan)
endif()
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(spindle_cli PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
install(TARGETS spindle_cli)
