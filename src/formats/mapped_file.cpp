#include "formats/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <bit>
#include <cstring>

#include "array/memory.h"
#include "formats/descriptor.h"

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

MappedFile::MappedFile(const std::filesystem::path& path) {
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);  // without O_NONBLOCK, opening a pipe waits for a writer
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw systemError("open");
  if (S_ISDIR(status.st_mode)) throw badFile("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) throw badFile("it is a pipe or a device, not a regular file");
  if (status.st_size == 0) return;
  const auto size = static_cast<size_t>(status.st_size);
  if (copyingScopes > 0) {
    owner_ = readWhole(file, status.st_size);
    bytes_ = {static_cast<const char*>(owner_.get()), size};
    return;
  }
  const void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) throw systemError("map");
  bytes_ = {static_cast<const char*>(mapping), size};
}

MappedFile::~MappedFile() {
  if (!owner_ && !bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::string_view MappedFile::bytesUnder(const NDArray& array) const {
  const uintptr_t first = reinterpret_cast<uintptr_t>(array.buffer()) - reinterpret_cast<uintptr_t>(bytes_.data());
  if (first >= bytes_.size()) return {};
  const ByteRange range = array.desc().byteRange();
  return bytes_.substr(first + range.begin, range.end - range.begin);
}

void MappedFile::preferHugePages() const {
  if (!owner_) ::madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_HUGEPAGE);
}

void MappedFile::evict(std::string_view part) const {
  if (owner_ || part.empty()) return;
  static const int64_t page = ::sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - bytes_.data();
  const int64_t begin = roundUp(offset, page);
  const int64_t end = (offset + std::ssize(part)) / page * page;
  if (begin < end) ::madvise(const_cast<char*>(bytes_.data()) + begin, end - begin, MADV_DONTNEED);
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
