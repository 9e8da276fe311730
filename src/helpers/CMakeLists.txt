file(GLOB sources CONFIGURE_DEPENDS library/*.cpp openblas/*.cpp onednn/*.cpp)
list(FILTER sources EXCLUDE REGEX "/module\\.cpp$")
target_sources(spindle PRIVATE ${sources})
# These leave their loops to the compiler's vectoriser.
set_source_files_properties(library/tiled_product.cpp onednn/normalization.cpp
  TARGET_DIRECTORY spindle PROPERTIES COMPILE_OPTIONS -O3)

# A module wraps one library in a table of plain functions. It does not link the engine, which loads it on demand.
function(add_helper_module name)
  add_library(spindle_${name} MODULE ${name}/module.cpp)
  set_target_properties(spindle_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(spindle_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(spindle_${name} PRIVATE ${ARGN})
  target_link_options(spindle_${name} PRIVATE ${no_undefined})
  add_dependencies(spindle spindle_${name})
  install(TARGETS spindle_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()

# OpenBLAS has one thread count per copy, so a shared one could not be held to one thread without the host noticing.
find_library(OPENBLAS_ARCHIVE libopenblas.a)
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas)
find_library(GFORTRAN_LIBRARY NAMES libgfortran.so.5 gfortran)
if(OPENBLAS_ARCHIVE AND OPENBLAS_INCLUDE_DIR AND GFORTRAN_LIBRARY)
  add_helper_module(openblas ${OPENBLAS_ARCHIVE} ${GFORTRAN_LIBRARY} Threads::Threads)
  target_include_directories(spindle_openblas SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
  target_link_options(spindle_openblas PRIVATE -Wl,--exclude-libs,ALL -Wl,--wrap=getenv -Wl,--as-needed
    -static-libstdc++ -static-libgcc $<$<CONFIG:Release>:-s> -Wl,-T,${CMAKE_CURRENT_SOURCE_DIR}/openblas/no_destructors.ld)
  remove_rpath(spindle_openblas)
else()
  message(STATUS "No static OpenBLAS: building without the openblas helper")
endif()

find_package(dnnl 3 CONFIG QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
if(dnnl_FOUND AND OpenMP_FOUND AND DNNL_CPU_THREADING_RUNTIME MATCHES "OMP|SEQ")
  add_helper_module(onednn DNNL::dnnl OpenMP::OpenMP_CXX)
else()
  message(STATUS "No OpenMP or sequential build of oneDNN: building without the onednn helper")
endif()

add_subdirectory(vulkan)
