#include "graph/gradients/backward.h"
#include "graph/trainer.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

Term crossEntropy(Term scores, Term target) {
  const Term classes = target.cast(DataType::INT64).reshape({scores.sizes(0, -1), 1});
  const Term counted = classes >= 0;
  const Term picked =
      scores.apply<ops::log_softmax>().apply<ops::gather_elements>({where(counted, classes)}, {.iArgs = {-1}});
  const Term count = counted.castLike(scores).reduce<ops::reduce_sum>().max(scores.scalar(1));
  return where(counted, picked).reduce<ops::reduce_sum>().apply<ops::neg>() / count;
}

Term lossOf(Loss kind, Term prediction, Term given) {
  if (kind == Loss::CrossEntropy) return crossEntropy(prediction, given);
  const Term target = given.castLike(prediction).reshape({prediction.sizes()});
  const auto mean = [](Term x) { return x.reduce<ops::reduce_mean>(); };
  switch (kind) {
    case Loss::SoftCrossEntropy:
      return mean((target * prediction.apply<ops::log_softmax>()).reduce<ops::reduce_sum>({-1})).apply<ops::neg>();
    case Loss::BinaryCrossEntropy: return mean(prediction.apply<ops::softplus>() - prediction * target);
    case Loss::MeanSquaredError: return mean((prediction - target).apply<ops::square>());
    default: return mean((prediction - target).apply<ops::abs>());
  }
}

}  // namespace

ValueId addLoss(Graph& graph, Loss kind, ValueId prediction, ValueId target, std::string name) {
  if (kind < Loss::CrossEntropy || kind > Loss::MeanAbsoluteError) {
    throw badArgument("there is no loss number {}", static_cast<int>(kind));
  }
  for (const ValueId id : {prediction, target}) {
    if (id < 0 || id >= std::ssize(graph.values())) throw badArgument("the graph has no value {}", id);
  }
  GraphSink sink(graph, name);
  const Term loss = lossOf(kind, sink.term(prediction), sink.term(target));
  return graph.add<ops::identity>({loss.id()}, {}, std::move(name));
}

}  // namespace sd::graph
