#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace sd::formats {

/// Writes the parts one after another. The file is replaced in one step once it is whole, so a failure loses nothing,
/// and whoever has the old file mapped keeps it. Errors leave naming the file to the caller.
void saveFile(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

}  // namespace sd::formats
