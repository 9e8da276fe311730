find_package(Protobuf CONFIG REQUIRED)
find_package(flatbuffers REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx.upb.h ${generated}/onnx.upb_minitable.h ${generated}/onnx.upb_minitable.c
  COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/onnx onnx.proto
          --plugin=$<TARGET_FILE:protobuf::protoc-gen-upb> --upb_out=${generated}
          --plugin=$<TARGET_FILE:protobuf::protoc-gen-upb_minitable> --upb_minitable_out=${generated}
  DEPENDS onnx/onnx.proto)
add_custom_command(
  OUTPUT ${generated}/sdfb_generated.h
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/sdfb/sdfb.fbs
  DEPENDS sdfb/sdfb.fbs)
add_custom_command(
  OUTPUT ${generated}/flat_graph_generated.h
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/samediff/flat_graph.fbs
  DEPENDS samediff/flat_graph.fbs)

# Building this target also writes the generated headers, which clang-tidy needs.
add_library(spindle_generated OBJECT
  ${generated}/onnx.upb_minitable.c ${generated}/sdfb_generated.h ${generated}/flat_graph_generated.h)
target_link_libraries(spindle_generated PUBLIC protobuf::libupb)
target_include_directories(spindle_generated SYSTEM PUBLIC
  ${generated} ${XXHASH_INCLUDE_DIR} $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(spindle_generated PROPERTIES C_VISIBILITY_PRESET hidden)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(spindle PRIVATE ${sources} $<TARGET_OBJECTS:spindle_generated>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set_source_files_properties(sdfb/hash_avx2.cpp TARGET_DIRECTORY spindle PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
target_link_libraries(spindle PRIVATE $<BUILD_INTERFACE:spindle_generated>)
# A host program may hold another version of upb.
target_link_options(spindle PRIVATE -Wl,--exclude-libs,libupb.a)
