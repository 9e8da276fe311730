#pragma once

#include <mutex>

#include "helpers/cpu/kernel_table.h"

namespace sd::library {

using cpu::KernelTable;
using ops::BindContext;
using ops::Binding;
using ops::Declined;
using ops::Kernel;
using ops::RunContext;

/// A helper whose library sits behind a module, libspindle_NAME.so, in the folder of the engine's own library.
/// The module exports one function, spindle_NAME_v1, which returns a table that starts with a version text.
/// The number in that name rises whenever the table changes.
class LibraryHelper final : public ops::Helper {
 public:
  LibraryHelper(std::string_view name, KernelTable kernels) : name_(name), kernels_(std::move(kernels)) {}

  std::string_view name() const override { return name_; }
  std::string describe() const override;
  Binding bind(BindContext& context) const override;

  /// The module's table, loaded on the first call and kept for good; null if that failed.
  const void* table() const;
  /// Why table() is null.
  Declined missing() const { return {failure_}; }

 private:
  std::string_view name_;
  KernelTable kernels_;
  mutable std::once_flag loaded_;
  mutable const void* table_ = nullptr;
  mutable std::string failure_;
};

}  // namespace sd::library
