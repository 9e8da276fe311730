#include "../routes.h"

// gemmlowp is optional, and the linter reads this file even where it is missing.
#ifdef SPINDLE_HAS_GEMMLOWP
#include <public/gemmlowp.h>

namespace sd::bench {

std::vector<Route> gemmlowpRoutes(Workload& load) {
  using enum gemmlowp::MapOrder;
  const auto& p = std::get<QuantizedProduct>(load.item.work);
  const auto context = std::make_shared<gemmlowp::GemmContext>();
  context->set_max_num_threads(load.threads);
  // z' = y x', which has the orders that gemmlowp is fastest in.
  const gemmlowp::MatrixMap<const uint8_t, RowMajor> y(load.inputs[1].bufferAsT<uint8_t>(), p.n, p.k);
  const gemmlowp::MatrixMap<const uint8_t, ColMajor> x(load.inputs[0].bufferAsT<uint8_t>(), p.k, p.m);
  gemmlowp::MatrixMap<int32_t, ColMajor> z(load.output.bufferAsT<int32_t>(), p.n, p.m);
  return {{"avx2", [=]() mutable {
             gemmlowp::GemmWithOutputPipeline<uint8_t, int32_t, gemmlowp::DefaultL8R8BitDepthParams>(
                 context.get(), y, x, &z, QuantizedProduct::kOffset, QuantizedProduct::kOffset, std::tuple());
           }}};
}

}  // namespace sd::bench
#endif
