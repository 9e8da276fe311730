#pragma once

#include <string_view>

namespace sd::test {

/// "onnx", "sdfb", "samediff", "ncnn" or "npy": the reader that the bytes would go to.
std::string_view readerOf(std::string_view bytes);

/// Reads the bytes as a user's file, and runs the model on small inputs. Gives whether all of that worked; an sd::Error
/// is the only other way out. An .sdfb's checksum is mended first, and an ncnn model's weights follow a zero byte.
bool exercise(std::string_view bytes);

}  // namespace sd::test
