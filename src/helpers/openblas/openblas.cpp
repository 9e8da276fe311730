#include "helpers/openblas/openblas.h"

#include <semaphore.h>

#include <climits>

#include "execution/thread_pool.h"
#include "helpers/library_helpers.h"
#include "ops/declarable/linalg.h"
#include "ops/declarable/matmul.h"

namespace sd::openblas {
namespace {

sem_t* permits() {
  constexpr int kFewestBuffers = 50;  // in any build of OpenBLAS
  static sem_t semaphore;
  [[maybe_unused]] static const int made =
      sem_init(&semaphore, 0, std::min(ThreadPool::instance().size(), kFewestBuffers));
  return &semaphore;
}

const library::LibraryHelper& instance();

template <Binding (*kBind)(BindContext&, const Module&)>
Binding bindLoaded(BindContext& context) {
  const DataType type = context.input(0).dtype;
  if (type != DataType::FLOAT32 && type != DataType::DOUBLE) return Declined{"the type is neither f32 nor f64"};
  for (const ops::Operand& input : context.call().inputs) {
    if (input.desc == nullptr) continue;
    const ByteRange range = input.desc->byteRange();
    if (std::max(input.desc->length(), (range.end - range.begin) / sizeOf(type)) > INT_MAX) {
      return Declined{"an array is too large for 32-bit indices"};
    }
  }
  const auto* module = static_cast<const Module*>(instance().table());
  return module != nullptr ? kBind(context, *module) : instance().missing();
}

const library::LibraryHelper& instance() {
  constexpr auto kLapack = bindLoaded<bindLapack>;
  static const library::LibraryHelper helper("openblas", {{&ops::matmul::kDef, bindLoaded<bindMatmul>},
                                                          {&ops::cholesky::kDef, kLapack},
                                                          {&ops::solve::kDef, kLapack},
                                                          {&ops::matrix_inverse::kDef, kLapack},
                                                          {&ops::matrix_determinant::kDef, kLapack},
                                                          {&ops::qr::kDef, kLapack},
                                                          {&ops::svd::kDef, kLapack}});
  return helper;
}

}  // namespace

Permit::Permit() {
  while (sem_wait(permits()) != 0) continue;  // a signal interrupted the wait
}
Permit::~Permit() { sem_post(permits()); }

const ops::Helper& helper() { return instance(); }

}  // namespace sd::openblas
