#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "array/function_ref.h"

namespace sd::formats {

/// Borrowed pieces of a file, in order.
using Parts = std::vector<std::string_view>;

/// Cuts the joined parts into blocks of `blockBytes`, of which only the last may be shorter.
void forEachBlock(const Parts& parts, size_t blockBytes, FunctionRef<void(std::string_view)> visit);

/// The file is replaced in one step once it is whole, so a failure loses nothing, and whoever has the old file mapped
/// keeps it. Errors leave naming the file to the caller.
void saveFile(const std::filesystem::path& path, const Parts& parts);

}  // namespace sd::formats
