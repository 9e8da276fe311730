#include <omp.h>

#include <algorithm>
#include <dnnl.hpp>
#include <numeric>

#include "routes.h"

namespace sd::bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
constexpr auto kF32 = memory::data_type::f32;

struct Device {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
};

Device& device() {
  static Device instance;
  return instance;
}

// Through the C interface, since the C++ one builds its argument list anew on each call.
Route primitiveRoute(const dnnl::primitive_desc& desc, const std::vector<std::pair<int, memory>>& memories) {
  std::vector<dnnl_exec_arg_t> args;
  args.reserve(memories.size());
  for (const auto& [role, array] : memories) args.push_back({role, array.get()});
  return {desc.impl_info_str(), [primitive = dnnl::primitive(desc), memories, args, stream = device().stream.get()] {
            dnnl_primitive_execute(primitive.get(), stream, static_cast<int>(args.size()), args.data());
          }};
}

std::vector<Route> productRoutes(const Workload& load) {
  const RowMajorProduct p(load);
  const dnnl::engine& engine = device().engine;
  const memory a({{p.m, p.k}, kF32, p.a.transposed ? Tag::ba : Tag::ab}, engine, p.a.data);
  const memory b({{p.k, p.n}, kF32, p.b.transposed ? Tag::ba : Tag::ab}, engine, p.b.data);
  const memory c({{p.m, p.n}, kF32, Tag::ab}, engine, p.c);
  return {{"sgemm",
           [p] {
             dnnl_sgemm(p.a.transposed ? 'T' : 'N', p.b.transposed ? 'T' : 'N', p.m, p.n, p.k, 1, p.a.data, p.a.leading,
                        p.b.data, p.b.leading, 0, p.c, p.n);
           }},
          primitiveRoute(dnnl::matmul::primitive_desc(engine, a.get_desc(), b.get_desc(), c.get_desc()),
                         {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}})};
}

void reorder(memory from, memory to) { dnnl::reorder(from, to).execute(device().stream, from, to); }

// oneDNN is timed on its fastest form, u8 by s8 with no offsets. They are made up for afterwards.
std::vector<Route> quantizedRoutes(const Workload& load) {
  const auto& p = std::get<QuantizedProduct>(load.item.work);
  const dnnl::engine& engine = device().engine;
  const auto* x = load.inputs[0].bufferAsT<uint8_t>();
  const auto* y = load.inputs[1].bufferAsT<uint8_t>();
  auto* z = load.output.bufferAsT<int32_t>();
  const memory a({{p.m, p.k}, memory::data_type::u8, Tag::ab}, engine, load.inputs[0].buffer());
  const memory b({{p.k, p.n}, memory::data_type::s8, Tag::ba}, engine);
  const memory c({{p.m, p.n}, memory::data_type::s32, Tag::ab}, engine, z);
  auto* centred = static_cast<int8_t*>(b.get_data_handle());
  std::transform(y, y + p.n * p.k, centred, [](uint8_t value) { return value - 128; });

  const memory::desc layout = p.constant ? memory::desc({p.k, p.n}, memory::data_type::s8, Tag::any) : b.get_desc();
  const dnnl::matmul::primitive_desc desc(engine, a.get_desc(), layout, c.get_desc());
  const memory weights(desc.weights_desc(), engine);
  reorder(b, weights);
  std::vector<Route> routes{{"gemm_u8s8s32",
                             [=, owner = b] {
                               const int32_t noOffset = 0;
                               dnnl_gemm_u8s8s32('N', 'T', 'F', p.m, p.n, p.k, 1, x, p.k, 0, centred, p.k, 0, 0, z, p.n,
                                                 &noOffset);
                             }},
                            primitiveRoute(desc, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, c}})};
  for (Route& route : routes) {
    route.collect = [=] {
      constexpr int32_t kOffset = QuantizedProduct::kOffset;
      const auto sumOfRow = [&](const uint8_t* rows, int64_t i) {
        return std::accumulate(rows + i * p.k, rows + (i + 1) * p.k, 0);
      };
      for (int64_t i = 0; i < p.m; ++i)
        std::for_each_n(z + i * p.n, p.n, [term = (128 + kOffset) * sumOfRow(x, i)](int32_t& s) { s += term; });
      for (int64_t j = 0; j < p.n; ++j) {
        const int64_t term = kOffset * (sumOfRow(y, j) + p.k * kOffset);
        for (int64_t i = 0; i < p.m; ++i) z[i * p.n + j] += term;
      }
    };
  }
  return routes;
}

Route convolutionRoute(const Workload& load) {
  const auto& c = std::get<Convolution>(load.item.work);
  const dnnl::engine& engine = device().engine;
  const auto given = [&](const NDArray& array) {
    const Shape& s = array.shape();
    return memory({{s[0], s[3], s[1], s[2]}, kF32, Tag::acdb}, engine, array.buffer());
  };
  const auto any = [](const memory& array) { return memory::desc(array.get_desc().get_dims(), kF32, Tag::any); };
  const memory image = given(load.inputs[0]), weights = given(load.inputs[1]), result = given(load.output);
  const memory bias({{c.outChannels}, kF32, Tag::a}, engine, load.inputs[2].buffer());
  const dnnl::convolution_forward::primitive_desc desc(
      engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto, any(image), any(weights),
      bias.get_desc(), any(result), {c.stride, c.stride}, {c.dilation - 1, c.dilation - 1},
      {c.padHeight / 2, c.padWidth / 2}, {c.padHeight - c.padHeight / 2, c.padWidth - c.padWidth / 2});
  const memory source(desc.src_desc(), engine), packed(desc.weights_desc(), engine), target(desc.dst_desc(), engine);
  reorder(image, source);
  reorder(weights, packed);
  Route route = primitiveRoute(
      desc, {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, target}});
  route.collect = [=] { reorder(target, result); };
  return route;
}

}  // namespace

std::vector<Route> onednnRoutes(Workload& load) {
  omp_set_num_threads(load.threads);
  if (std::holds_alternative<Product>(load.item.work)) return productRoutes(load);
  if (std::holds_alternative<QuantizedProduct>(load.item.work)) return quantizedRoutes(load);
  return {convolutionRoute(load)};
}

}  // namespace sd::bench
