#pragma once

#include "execution/activation.h"
#include "helpers/vulkan/builder.h"
#include "ops/declarable/window.h"

namespace sd::vulkan {

/// activation(alpha sum + beta addend + bias), as in shaders/epilogue.glsl.
struct Epilogue {
  double alpha = 1;
  double beta = 1;
  Activation activation;
};

/// The constants of shaders/epilogue.glsl, and then those of shaders/window.glsl.
Parameters parametersOf(const Epilogue& epilogue);
Parameters parametersOf(const Epilogue& epilogue, const ops::Window& window);

/// The slots of the shaders that end in that epilogue.
enum ProductSlot : size_t { kResult, kLeft, kRight, kAddend, kBias };

/// As in shaders/factors.glsl.
struct Product {
  enum class Form { Matrix, Convolution, TransposedConvolution };

  /// The result, the addend and the bias are [outer..., m, n], and the right factor is [outer..., depth, n].
  Operands operands;
  int64_t depth = 0;
  Epilogue epilogue;
  Form form = Form::Matrix;
  ops::Window window{};
  int64_t channels = 1;
};

/// Gives the kernel's name.
std::string_view multiply(Builder& builder, const Product& product);
/// An estimate for `matrices` products on this device, in the time of one multiply-add of one compute unit.
double costOfProduct(int64_t matrices, int64_t m, int64_t n, int64_t depth);
/// The same for a further dispatch that reads and writes so many floats.
double costOfPass(int64_t floats);

}  // namespace sd::vulkan
