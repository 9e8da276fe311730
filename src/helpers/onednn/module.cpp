#include "helpers/onednn/module.h"

#include <omp.h>

#include <dnnl.hpp>
#include <string>

namespace sd::onednn {
namespace {

using dnnl::memory;

// OpenMP keeps this count per thread, so the host's other threads never see the change.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(saved_); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;

 private:
  int saved_ = omp_get_max_threads();
};

struct Library {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  std::string version = "oneDNN " + std::to_string(dnnl::version()->major) + "." +
                        std::to_string(dnnl::version()->minor) + "." + std::to_string(dnnl::version()->patch);
};

// Never freed, so that threads which still run while the process exits can use it.
const Library& library() {
  static const auto* const instance = new Library;
  return *instance;
}

struct Built : Primitive {
  dnnl::primitive primitive;
  memory::desc source, weights, result, scratch, channels;
  memory::desc givenWeights;
  std::string formatText;
};

memory::dims first(const Sizes& sizes, int count) { return {sizes.begin(), sizes.begin() + count}; }

memory::desc describe(const Tensor& tensor, bool bf16) {
  if (tensor.rank == 0) return {};
  return {first(tensor.shape, tensor.rank), bf16 ? memory::data_type::bf16 : memory::data_type::f32,
          first(tensor.strides, tensor.rank)};
}

dnnl::primitive_desc plan(const Request& r, const Built& b) {
  using dnnl::algorithm;
  using Flags = dnnl::normalization_flags;
  const dnnl::engine& engine = library().engine;
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);  // or the host's default could lower the precision

  const int axes = r.source.rank - 2;
  const memory::dims stride = first(r.stride, axes), before = first(r.padBefore, axes), after = first(r.padAfter, axes);
  memory::dims gaps = first(r.dilation, axes);
  for (memory::dim& gap : gaps) --gap;
  const Flags flags = (r.hasScale ? Flags::use_scale : Flags::none) | (r.hasShift ? Flags::use_shift : Flags::none);
  switch (r.kind) {
    case Kind::Matmul: return dnnl::matmul::primitive_desc(engine, b.source, b.weights, b.result, attributes);
    case Kind::Convolution:
      return dnnl::convolution_forward::primitive_desc(engine, kInference, algorithm::convolution_direct, b.source,
                                                       b.weights, b.result, stride, gaps, before, after, attributes);
    case Kind::MeanOfInputCells:
    case Kind::MeanOfWindow:
      return dnnl::pooling_forward::primitive_desc(
          engine, kInference,
          r.kind == Kind::MeanOfWindow ? algorithm::pooling_avg_include_padding
                                       : algorithm::pooling_avg_exclude_padding,
          b.source, b.result, stride, first(r.kernel, axes), gaps, before, after, attributes);
    case Kind::Softmax:
    case Kind::LogSoftmax:
      return dnnl::softmax_forward::primitive_desc(
          engine, kInference, r.kind == Kind::Softmax ? algorithm::softmax_accurate : algorithm::softmax_log, b.source,
          b.result, 1, attributes);
    case Kind::LayerNorm:
      return dnnl::layer_normalization_forward::primitive_desc(engine, kInference, b.source, b.result, r.epsilon, flags,
                                                               attributes);
    case Kind::BatchNorm: break;
  }
  return dnnl::batch_normalization_forward::primitive_desc(engine, kInference, b.source, b.result, r.epsilon,
                                                           flags | Flags::use_global_stats, attributes);
}

std::string formatOf(const memory::desc& weights) {
  std::string text = library().version;
  for (const memory::dims& sizes : {weights.get_dims(), weights.get_padded_dims(), weights.get_strides(),
                                    weights.get_inner_blks(), weights.get_inner_idxs()}) {
    text += ';';
    for (const memory::dim size : sizes) text.append(" ").append(std::to_string(size));
  }
  return text;
}

// Runs `action` on this thread alone, and turns what it throws into a status.
template <typename Action>
int guarded(const Action& action) noexcept try {
  const OneThread oneThread;
  action();
  return dnnl_success;
} catch (const dnnl::error& error) {
  return error.status;
} catch (...) {
  return dnnl_out_of_memory;
}

// Making a primitive again is cheap: oneDNN keeps the most recent ones in a cache of bounded size.
const Primitive* create(const Request& request) noexcept {
  const Primitive* made = nullptr;
  guarded([&] {
    auto b = std::make_unique<Built>();
    b->source = describe(request.source, request.bf16);
    b->weights = b->givenWeights = describe(request.weights, request.bf16);
    b->result = describe(request.result, false);
    b->channels = describe({1, {request.source.shape[1]}, {1}}, false);
    if (request.packWeights) b->weights = {b->weights.get_dims(), b->weights.get_data_type(), memory::format_tag::any};
    const dnnl::primitive_desc desc = plan(request, *b);
    b->primitive = dnnl::primitive(desc);
    b->scratch = desc.scratchpad_desc();
    b->scratchBytes = static_cast<int64_t>(b->scratch.get_size());
    if (request.packWeights) {
      b->weights = desc.weights_desc();
      b->packedBytes = static_cast<int64_t>(b->weights.get_size());
      b->formatText = formatOf(b->weights);
      b->format = b->formatText.c_str();
    }
    made = b.release();
  });
  return made;
}

void destroy(const Primitive* primitive) noexcept { delete static_cast<const Built*>(primitive); }

memory wrap(const memory::desc& desc, const void* data) { return {desc, library().engine, const_cast<void*>(data)}; }

int pack(const Primitive* primitive, const void* weights, void* packed) noexcept {
  const auto& b = *static_cast<const Built*>(primitive);
  return guarded([&] {
    memory from = wrap(b.givenWeights, weights), to = wrap(b.weights, packed);
    dnnl::reorder(from, to).execute(dnnl::stream(library().engine), from, to);
  });
}

int run(const Primitive* primitive, const Arrays& arrays) noexcept {
  const auto& b = *static_cast<const Built*>(primitive);
  return guarded([&] {
    std::unordered_map<int, memory> arguments;
    const auto add = [&](int role, const memory::desc& desc, const void* data) {
      if (data != nullptr) arguments.emplace(role, wrap(desc, data));
    };
    add(DNNL_ARG_SRC, b.source, arrays.source);
    add(DNNL_ARG_DST, b.result, arrays.result);
    add(DNNL_ARG_SCRATCHPAD, b.scratch, b.scratchBytes > 0 ? arrays.scratch : nullptr);
    add(DNNL_ARG_WEIGHTS, b.weights, arrays.weights);
    add(DNNL_ARG_SCALE, b.channels, arrays.scale);
    add(DNNL_ARG_SHIFT, b.channels, arrays.shift);
    add(DNNL_ARG_MEAN, b.channels, arrays.mean);
    add(DNNL_ARG_VARIANCE, b.channels, arrays.variance);
    b.primitive.execute(dnnl::stream(library().engine), arguments);
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const void* spindle_onednn_v1() noexcept {
  const char* version = nullptr;
  if (guarded([&] { version = library().version.c_str(); }) != dnnl_success) return nullptr;
  static const Module kModule{version, create, destroy, pack, run};
  return &kModule;
}

}  // namespace sd::onednn
