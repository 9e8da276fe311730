find_package(dlpack REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_standalone_library(spindle_c ${sources})
add_library(spindle::c ALIAS spindle_c)
set_target_properties(spindle_c PROPERTIES EXPORT_NAME c)
target_link_libraries(spindle_c PRIVATE dlpack::dlpack)
target_include_directories(spindle_c
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

install(TARGETS spindle_c EXPORT spindle)
install(FILES include/spindle.h include/spindle_quantize.h include/spindle_training.h TYPE INCLUDE)
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(spindle.pc.in spindle.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spindle.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
