#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/model.h"

namespace sd::graph {

/// Each is a mean over the batch. The first two take scores before a softmax, with the classes along the last axis.
enum class Loss {
  /// The target holds each row's class as an integer. Rows with a negative one are left out.
  CrossEntropy = 0,
  /// The target holds each class's probability.
  SoftCrossEntropy = 1,
  /// Scores before a sigmoid, and targets from 0 to 1.
  BinaryCrossEntropy = 2,
  MeanSquaredError = 3,
  MeanAbsoluteError = 4,
};

/// Adds a scalar loss under this name. The target is never broadcast: it needs one element for each that it describes.
ValueId addLoss(Graph& graph, Loss kind, ValueId prediction, ValueId target, std::string name = "loss");

/// The formulas are PyTorch's.
struct Optimizer {
  enum class Kind { Sgd = 0, Nesterov = 1, Adam = 2, AdamW = 3 };

  Kind kind = Kind::Adam;
  double learningRate = 1e-3;
  /// SGD's momentum, or Adam's beta 1.
  double momentum = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// AdamW shrinks the weights by this times the learning rate. The others add this times them to the gradient.
  double weightDecay = 0;
  /// If positive, gradients whose joint Euclidean norm is larger are scaled down to it.
  double maxGradientNorm = 0;

  static Optimizer sgd(double learningRate, double momentum = 0) { return {Kind::Sgd, learningRate, momentum}; }
  static Optimizer adam(double learningRate = 1e-3) { return {Kind::Adam, learningRate}; }
  static Optimizer adamW(double learningRate = 1e-3, double weightDecay = 0.01) {
    return {.kind = Kind::AdamW, .learningRate = learningRate, .weightDecay = weightDecay};
  }
};

struct TrainerOptions {
  /// The value whose sum is minimised.
  std::string loss = "loss";
  Optimizer optimizer;
  /// Names of variables; one that ends in * stands for all that begin so. No trainable names means all variables.
  std::vector<std::string> trainable;
  std::vector<std::string> frozen;
  /// Decides dropout, the random ops and fit()'s shuffling.
  int64_t seed = 0;
  /// Off, dropout layers pass their input on, as in inference.
  bool dropout = true;
  /// Off, batch norms keep to their stored statistics, as those with only frozen parameters always do.
  bool batchStatistics = true;
  ops::KernelOptions kernels;
};

struct FitProgress {
  /// Counted from 0, over the trainer's whole life.
  int64_t epoch = 0;
  /// The batches of this epoch that are done, and all of them.
  int64_t batch = 0;
  int64_t batches = 0;
  /// Of the last batch, and the mean over this epoch's rows so far.
  double loss = 0;
  double meanLoss = 0;

  bool endsEpoch() const { return batch == batches; }
};

struct FitOptions {
  /// An epoch that an earlier fit() left unfinished is continued, and counts as one.
  int64_t epochs = 1;
  int64_t batchSize = 32;
  bool shuffle = true;
  /// Called after each batch, and may use the trainer. False stops the fit.
  std::function<bool(const FitProgress&)> progress;
};

/// Trains a copy of a graph's variables. The same graph, options and data give the same bits on any number of threads.
/// It is for one thread at a time.
class Trainer {
 public:
  explicit Trainer(const Graph& graph, const TrainerOptions& options = {});
  /// Continues from a checkpoint(), with the options that it holds.
  static Trainer resume(const Graph& checkpoint, const ops::KernelOptions& kernels = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// One update from the inputs that the loss needs. Gives the loss before it. A failure changes nothing, and a loss
  /// or gradient that is not finite is one.
  double step(const NamedArrays& batch);
  /// Steps through `data`, whose arrays have one row per example. Gives the last epoch's mean loss.
  double fit(const NamedArrays& data, const FitOptions& options = {});

  void setLearningRate(double rate);
  const TrainerOptions& options() const;
  /// The steps taken, and the epochs that fit() has finished.
  int64_t steps() const;
  int64_t epochs() const;
  /// Those that are not frozen, and that a gradient reaches.
  std::vector<std::string> trainedVariables() const;
  /// Copies of a variable as it is now, and of its gradient in the last step.
  NDArray variable(const std::string& name) const;
  NDArray gradient(const std::string& name) const;

  /// The graph for inference, with the variables as they are now and only what these outputs need. By default they are
  /// the graph's own, apart from the loss.
  Graph graph(const std::vector<std::string>& outputs = {}) const;
  /// The whole graph, with everything that resume() needs as further constants. Save it as an .sdfb file.
  Graph checkpoint() const;
  /// Times the forward and backward steps on a batch like this one. It changes nothing.
  Profile profile(const NamedArrays& batch, int runs = 0) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sd::graph
