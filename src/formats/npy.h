#pragma once

#include <filesystem>
#include <string_view>

#include "array/ndarray.h"

namespace sd::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Copies the array out of a file's bytes, which start with kNpyMagic.
NDArray decodeNpy(std::string_view bytes);
void saveNpy(const NDArray& array, const std::filesystem::path& path);

}  // namespace sd::formats
