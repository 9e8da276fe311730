#include "formats/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <bit>
#include <cstring>
#include <mutex>

#include "array/memory.h"
#include "formats/file_lease.h"

namespace sd::formats {

static_assert(std::endian::native == std::endian::little, "weights are read in place from little-endian files");

static thread_local int copyingScopes = 0;

MappedFile::Copying::Copying() { ++copyingScopes; }
MappedFile::Copying::~Copying() { --copyingScopes; }

// The holes of a sparse file are skipped. Blocks from a huge page up are fresh mappings, so they read as zeros and take
// no memory.
static std::shared_ptr<std::byte> readWhole(const Descriptor& file, int64_t size) {
  const std::shared_ptr<std::byte> memory = allocatePages(size);
  if (size < kHugePageBytes) std::memset(memory.get(), 0, size);
  for (int64_t at = 0; at < size;) {
    at = ::lseek(file.get(), at, SEEK_DATA);
    if (at < 0 && errno == ENXIO) break;
    const int64_t end = std::min<int64_t>(at < 0 ? -1 : ::lseek(file.get(), at, SEEK_HOLE), size);
    if (end < 0) throw systemError("read");
    while (at < end) {
      const int64_t count = ::pread(file.get(), memory.get() + at, end - at, at);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) throw systemError("read");
      at += std::max<int64_t>(count, 0);
    }
  }
  if (::lseek(file.get(), 0, SEEK_END) != size) throw badFile("the file changed while it was read");
  return memory;
}

static struct stat statusOf(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw systemError("open");
  if (S_ISDIR(status.st_mode)) throw badFile("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw badFile("it is a pipe or a device, not a regular file");
  return status;
}

/// A file's pages, until someone is about to write to it, and from then on a copy at the same address.
class MappedFile::Mapping {
 public:
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  explicit Mapping(const std::filesystem::path& path) : file(path, O_RDONLY | O_NONBLOCK) {}
  ~Mapping() {
    lease_.reset();
    if (start_ != nullptr) ::munmap(start_, size_);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  /// Empty if the file could change under a mapping.
  std::string_view map() {
    const std::lock_guard lock(mutex_);
    lease_.emplace(file, [this] { replaceWithCopy(); });
    const struct stat status = statusOf(file);
    const bool isWritable = (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) != 0;
    if (status.st_size == 0 || (isWritable && !lease_->wasGranted())) return {};
    void* start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) throw systemError("map");
    start_ = static_cast<char*>(start);
    size_ = status.st_size;
    return {start_, size_};
  }

  void advise(int64_t offset, int64_t bytes, int advice) {
    const std::lock_guard lock(mutex_);
    // A copy's pages would not come back.
    if (!isCopy_) ::madvise(start_ + offset, bytes, advice);
  }

  const Descriptor file;

 private:
  void replaceWithCopy() {
    const std::lock_guard lock(mutex_);
    void* copy = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return;
    ::madvise(copy, size_, MADV_HUGEPAGE);
    std::memcpy(copy, start_, size_);
    // In one step for the threads that are reading it.
    isCopy_ = ::mremap(copy, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED, start_) != MAP_FAILED;
    if (!isCopy_) ::munmap(copy, size_);
  }

  std::mutex mutex_;
  char* start_ = nullptr;
  size_t size_ = 0;
  bool isCopy_ = false;
  std::optional<FileLease> lease_;
};

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Below this, reading is quicker than mapping.
  constexpr int64_t kSmallestMapped = 256 << 10;
  const auto mapping = std::make_shared<Mapping>(path);
  const int64_t size = statusOf(mapping->file).st_size;
  if (size >= kSmallestMapped && copyingScopes == 0) bytes_ = mapping->map();
  if (!bytes_.empty()) {
    owner_ = mapping;
    mapping_ = mapping.get();
  } else if (size > 0) {
    owner_ = readWhole(mapping->file, size);
    bytes_ = {static_cast<const char*>(owner_.get()), static_cast<size_t>(size)};
  }
}

std::string_view MappedFile::bytesUnder(const NDArray& array) const {
  const uintptr_t first = reinterpret_cast<uintptr_t>(array.buffer()) - reinterpret_cast<uintptr_t>(bytes_.data());
  if (first >= bytes_.size()) return {};
  const ByteRange range = array.desc().byteRange();
  return bytes_.substr(first + range.begin, range.end - range.begin);
}

void MappedFile::preferHugePages() const {
  if (mapping_ != nullptr) mapping_->advise(0, std::ssize(bytes_), MADV_HUGEPAGE);
}

void MappedFile::evict(std::string_view part) const {
  if (mapping_ == nullptr || part.empty()) return;
  static const int64_t page = ::sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - bytes_.data();
  const int64_t begin = roundUp(offset, page);
  const int64_t end = (offset + std::ssize(part)) / page * page;
  if (begin < end) mapping_->advise(begin, end - begin, MADV_DONTNEED);
}

NDArray borrowStored(std::string_view bytes, const TensorType& type, std::shared_ptr<const void> owner, char order) {
  checkShape(type.shape);
  if (isObject(type.dtype)) throw badFile("elements of type {} cannot be stored as plain bytes", type.dtype);
  if (std::ssize(bytes) != type.bytes()) {
    throw badFile("{} takes {} bytes, but {} are stored", type, type.bytes(), bytes.size());
  }
  // Kernels rely on a bool being 0 or 1, and a file promises no such thing.
  if (type.dtype == DataType::BOOL && bytes.find_first_not_of(std::string_view("\0\1", 2)) != std::string_view::npos) {
    return borrowStored(bytes, {DataType::UINT8, type.shape}, nullptr, order).cast(DataType::BOOL);
  }
  return NDArray::borrow(bytes.data(), TensorDesc::dense(type, order), std::move(owner));
}

}  // namespace sd::formats
