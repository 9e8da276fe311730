#pragma once

#include <cstddef>
#include <cstdint>

// All that the engine knows of libspindle_vulkan.so, which holds the shaders and makes every Vulkan call.
// No function throws, and any thread may call them unless stated.
namespace sd::vulkan::driver {

struct Buffer;
struct Pipeline;
struct Recording;

/// Storage buffers per shader.
inline constexpr int kSlots = 8;
/// No device asks for more between a buffer's start and a binding's.
inline constexpr int64_t kAlignment = 256;

struct Status {
  enum class Code : int { Ok, Unavailable, OutOfMemory, Failed };
  Code code = Code::Ok;
  /// Good until the thread's next call.
  const char* message = "";
};

/// The cooperative matrix product of f16 factors with f32 sums. All 0 if the device has none.
struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

struct Properties {
  const char* description;
  /// Names the device, its driver and our shaders.
  const char* identity;
  int64_t maxBindingBytes;
  int64_t maxSharedBytes;
  int maxWorkgroupSize;
  int subgroupSize;
  /// An estimate where the driver does not say.
  int computeUnits;
  bool storesHalves;
  MatrixShape matrix;
};

struct Range {
  Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Transfer {
  Range from;
  Range to;
};

struct Command {
  enum class Kind : int { Dispatch, Transfer, Barrier, Timestamp };
  Kind kind = Kind::Barrier;
  Pipeline* pipeline = nullptr;
  uint32_t workgroups = 0;
  /// A transfer copies the second to the first.
  Range ranges[kSlots]{};
  /// Of each operand's first element, in elements from the start of its range.
  int32_t origins[kSlots]{};
};

template <typename T>
struct List {
  const T* first = nullptr;
  size_t count = 0;

  const T* begin() const { return first; }
  const T* end() const { return first + count; }
};

struct Module {
  const char* version;
  /// Chooses and starts a device. It must succeed once before anything else is called.
  Status (*open)(Properties* properties);

  /// With `mapped`, the buffer lies in memory that the host can read and write; otherwise in the device's own.
  Status (*createBuffer)(int64_t bytes, Buffer** buffer, std::byte** mapped);
  void (*destroyBuffer)(Buffer* buffer);

  /// Constant i has the id i.
  Status (*createPipeline)(const char* shader, List<uint32_t> constants, Pipeline** pipeline);
  void (*destroyPipeline)(Pipeline* pipeline);
  /// The driver's own form of its compiled pipelines. Nothing else may use the cache during an import.
  Status (*importCache)(List<char> bytes);
  /// The bytes are good until the thread's next export.
  Status (*exportCache)(List<char>* bytes);

  Status (*record)(List<Command> commands, Recording** recording);
  void (*destroyRecording)(Recording* recording);
  /// Runs the transfers and the recording in one submit, and waits for it. The host may use the mapped buffer `shared`
  /// before and after. A recording serves one thread at a time.
  Status (*submit)(List<Transfer> before, Recording* recording, List<Transfer> after, Buffer* shared);
  /// The time of each timestamp in the latest submit, from the first. All 0 if the device keeps no time.
  Status (*readTimestamps)(Recording* recording, double* seconds);
};

}  // namespace sd::vulkan::driver
