#pragma once

#include <cstdint>
#include <vector>

#include "ops/declarable/kernel_options.h"
#include "ops/declarable/op_def.h"

namespace sd::ops {
class DeclarableOp;
}

namespace sd::graph {

/// The arrays and arguments of one eager call. It borrows the arrays, and can be used again.
class Context {
 public:
  explicit Context(int nodeId = 0) : nodeId_(nodeId) {}

  int nodeId() const { return nodeId_; }

  void setInputArray(int index, const NDArray* array);
  /// If no output is set, the op allocates all of them; outputArray() then gives the results.
  void setOutputArray(int index, NDArray* array);
  const NDArray& outputArray(int index) const;

  void setIArguments(const int64_t* values, int count) { args_.iArgs = {values, values + count}; }
  void setIArguments(const long long* values, int count) { args_.iArgs = {values, values + count}; }
  void setTArguments(const double* values, int count) { args_.tArgs = {values, values + count}; }
  void setBArguments(const bool* values, int count) { args_.bArgs = SmallVector<bool, 8>(values, values + count); }
  void setIArguments(std::initializer_list<int64_t> values) { args_.iArgs = values; }
  void setTArguments(std::initializer_list<double> values) { args_.tArgs = values; }
  void setBArguments(std::initializer_list<bool> values) { args_.bArgs = values; }
  void setDArguments(std::initializer_list<DataType> values) { args_.dArgs = values; }
  void setSArguments(std::vector<std::string> values) { args_.sArgs = std::move(values); }
  void setArguments(const ops::OpArgs& args) { args_ = args; }

  ops::KernelOptions& options() { return options_; }
  /// The kernel that served the last call, such as "cpu/gemm" or "reference".
  std::string_view kernelName() const { return kernelName_; }

 private:
  friend class ops::DeclarableOp;

  int nodeId_;
  SmallVector<const NDArray*> inputs_;
  SmallVector<NDArray*> outputs_;
  std::vector<NDArray> results_;
  ops::OpArgs args_;
  ops::KernelOptions options_;
  std::string_view kernelName_;
};

}  // namespace sd::graph
