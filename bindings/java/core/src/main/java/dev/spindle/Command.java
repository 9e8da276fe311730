package dev.spindle;

/** What the native library does. The files jni/*_commands.cpp define each by this name. */
enum Command {
  DESCRIBE_PROCESSOR,
  LIST_HELPERS,
  LOAD_HELPERS,
  LIST_OPS,
  ALLOCATED_BYTES,
  RELEASE_STAGING,
  FREE,
  OPEN_VULKAN,
  DESCRIBE_VULKAN,
  UPLOAD,
  DOWNLOAD,
  RUN_ON_DEVICE,
  IMPORT_PIPELINES,
  EXPORT_PIPELINES,
  LOAD_PIPELINES,
  SAVE_PIPELINES,
  COUNT_PIPELINES,
  RUN_OP,
  RUN_OP_INTO,
  ASSIGN,
  PERMUTE,
  BROADCAST,
  SLICE,
  RESHAPE,
  PRINT,
  LOAD_ARRAY,
  SAVE_ARRAY,
  NEW_GRAPH,
  LOAD_GRAPH,
  NEW_CHUNKS,
  ADD_CHUNK,
  PARSE_CHUNKS,
  PARSE_NCNN,
  SAVE_GRAPH,
  ADD_INPUT,
  ADD_PARAMETER,
  ADD_CONSTANT,
  ADD_NODE,
  ADD_OUTPUT,
  CAPTURE,
  FIND_VALUE,
  NAME_VALUE,
  COMPILE,
  SHARE_MODEL,
  DESCRIBE_MODEL,
  RUN_MODEL,
  PROFILE,
  RELEASE_SPARE_MEMORY,
  NEW_CANCELLATION,
  CANCEL;

  private long address;

  long address() {
    return address;
  }

  /** Whether the library knows the command. */
  boolean resolve() {
    address = Native.findCommand(name());
    return address != 0;
  }
}
