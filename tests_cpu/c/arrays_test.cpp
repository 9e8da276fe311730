#include <dlpack/dlpack.h>

#include "c_api.h"
#include "execution/cpu_features.h"

namespace {

TEST(CLibrary, FindsTheSameInstructionSetAsHighway) {
  const char* isa = nullptr;
  ASSERT_OK(spindle_isa(&isa));
  EXPECT_EQ(isa, toString(sd::bestIsa()));
}

TEST(CLibrary, ListsOpsAndHelpers) {
  spindle_op_info info{};
  ASSERT_OK(spindle_op_at(spindle_op_count() - 1, &info));
  EXPECT_NE(std::string(info.summary).find(':'), std::string::npos);
  EXPECT_STATUS(spindle_op_at(spindle_op_count(), &info), SPINDLE_BAD_ARGUMENT, "out of range");
  std::string names;
  for (size_t i = 0; i < spindle_helper_count(); ++i) {
    const char *name = nullptr, *description = nullptr;
    ASSERT_OK(spindle_helper_at(i, &name, &description));
    names += name;
  }
  EXPECT_NE(names.find("cpu"), std::string::npos);
}

TEST(CArray, ViewsShareElementsAndOutliveTheirSource) {
  const int64_t before = spindle_allocated_bytes();
  {
    Array column;
    {
      const Array x = floats({1, 2, 3, 4, 5, 6}, {2, 3});
      Array transposed;
      ASSERT_OK(spindle_array_permute(x, Sizes{1, 0}.data(), 2, transposed.out()));
      ASSERT_OK(spindle_array_slice(transposed, 0, 1, 2, 1, column.out()));
      ASSERT_OK(spindle_array_assign(column, floats({9}, {})));
      EXPECT_EQ(valuesOf(x), (Floats{1, 9, 3, 4, 9, 6}));
    }
    EXPECT_EQ(valuesOf(column), (Floats{9, 9}));
    EXPECT_GT(spindle_allocated_bytes(), before);
  }
  EXPECT_EQ(spindle_allocated_bytes(), before);
}

TEST(CArray, StaysWithinTheMemoryLimit) {
  int64_t usual = 0;
  ASSERT_OK(spindle_set_memory_limit(spindle_allocated_bytes() + 1000, &usual));
  const int64_t length = 1000;
  Array x;
  EXPECT_STATUS(spindle_array_create(SPINDLE_F32, &length, 1, 'c', x.out()), SPINDLE_OUT_OF_MEMORY, "the limit is");
  EXPECT_STATUS(spindle_set_memory_limit(-1, nullptr), SPINDLE_BAD_ARGUMENT, "negative");
  ASSERT_OK(spindle_set_memory_limit(usual, nullptr));
  ASSERT_OK(spindle_array_create(SPINDLE_F32, &length, 1, 'c', x.out()));
}

TEST(CArray, WrappedMemoryIsReleasedOnceAndOnlyAfterASuccess) {
  float values[] = {1, 2, 3, 4};
  int releases = 0;
  const auto count = [](void* context) { ++*static_cast<int*>(context); };
  {
    Array x;
    EXPECT_STATUS(spindle_array_wrap(values, SPINDLE_F32, Sizes{-2}.data(), nullptr, 1, count, &releases, x.out()),
                  SPINDLE_BAD_SHAPE, "-2");
    ASSERT_OK(
        spindle_array_wrap(values, SPINDLE_F32, Sizes{2, 2}.data(), Sizes{1, 2}.data(), 2, count, &releases, x.out()));
    EXPECT_EQ(valuesOf(x), (Floats{1, 3, 2, 4}));
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
}

TEST(CArray, RefusesBadArguments) {
  Array x;
  float value = 0;
  EXPECT_STATUS(spindle_array_create(99, nullptr, 0, 'c', x.out()), SPINDLE_BAD_TYPE, "99");
  EXPECT_STATUS(spindle_array_create(SPINDLE_F32, nullptr, 2, 'c', x.out()), SPINDLE_BAD_ARGUMENT, "shape is NULL");
  EXPECT_STATUS(spindle_array_create(SPINDLE_F32, nullptr, -1, 'c', x.out()), SPINDLE_BAD_SHAPE, "rank");
  EXPECT_STATUS(spindle_array_create(SPINDLE_F32, nullptr, 0, 'c', nullptr), SPINDLE_BAD_ARGUMENT, "out is NULL");
  EXPECT_STATUS(spindle_array_create(SPINDLE_F64, Sizes{1LL << 46}.data(), 1, 'c', x.out()), SPINDLE_OUT_OF_MEMORY,
                "bytes");
  EXPECT_STATUS(spindle_array_wrap(&value, SPINDLE_STRING, nullptr, nullptr, 0, nullptr, nullptr, x.out()),
                SPINDLE_BAD_TYPE, "caller's memory");
  EXPECT_STATUS(
      spindle_array_wrap(&value, SPINDLE_F32, Sizes{3}.data(), Sizes{INT64_MIN}.data(), 1, nullptr, nullptr, x.out()),
      SPINDLE_BAD_SHAPE, "too long");
  EXPECT_STATUS(spindle_array_load("absent.npy", x.out()), SPINDLE_BAD_FILE, "absent.npy");
  EXPECT_EQ(x, nullptr);
  EXPECT_EQ(spindle_array_dtype(x), SPINDLE_UNKNOWN);
}

TEST(CArray, HoldsStringsSequencesAndNone) {
  const char* texts[] = {"a\0b", "é"};
  const size_t lengths[] = {3, 2};
  Array strings, sequence, item, none;
  ASSERT_OK(spindle_array_create_strings(texts, lengths, Sizes{2}.data(), 1, strings.out()));
  EXPECT_EQ(spindle_array_data(strings), nullptr);
  const spindle_array* items[] = {strings};
  ASSERT_OK(spindle_array_create_sequence(SPINDLE_STRING, items, 1, sequence.out()));
  size_t length = 0;
  ASSERT_OK(spindle_array_item_count(sequence, &length));
  EXPECT_EQ(length, 1);
  ASSERT_OK(spindle_array_item_at(sequence, 0, item.out()));
  const char* text = nullptr;
  ASSERT_OK(spindle_array_string_at(item, 0, &text, &length));
  EXPECT_EQ(std::string(text, length), std::string("a\0b", 3));
  EXPECT_NE(spindle_array_string_at(item, 2, &text, nullptr), SPINDLE_OK);
  ASSERT_OK(spindle_array_create_none(none.out()));
  EXPECT_EQ(spindle_array_dtype(none), SPINDLE_NONE);
  EXPECT_EQ(spindle_array_item_count(none, &length), SPINDLE_BAD_TYPE);
}

TEST(CDlpack, ExportsAndImportsWithoutACopy) {
  DLManagedTensorVersioned* tensor = nullptr;
  {
    Array transposed;
    ASSERT_OK(spindle_array_permute(floats({1, 2, 3, 4, 5, 6}, {2, 3}), Sizes{1, 0}.data(), 2, transposed.out()));
    ASSERT_OK(spindle_array_to_dlpack(transposed, &tensor));
  }
  const DLTensor& described = tensor->dl_tensor;
  EXPECT_EQ(described.dtype.code, kDLFloat);
  EXPECT_EQ(described.dtype.bits, 32);
  EXPECT_EQ(Sizes(described.strides, described.strides + 2), (Sizes{1, 3}));
  Array imported;
  ASSERT_OK(spindle_array_from_dlpack(tensor, imported.out()));
  EXPECT_EQ(spindle_array_data(imported), described.data);
  EXPECT_EQ(valuesOf(imported), (Floats{1, 4, 2, 5, 3, 6}));
}

TEST(CDlpack, HonoursOffsetDeviceAndReadOnlyFlag) {
  float values[] = {1, 2, 3};
  int64_t shape = 2;
  int deletions = 0;
  DLManagedTensorVersioned tensor{{1, 0},
                                  &deletions,
                                  [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
                                  DLPACK_FLAG_BITMASK_READ_ONLY,
                                  {values, {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &shape, nullptr, sizeof(float)}};
  {
    Array x;
    EXPECT_STATUS(spindle_array_from_dlpack(&tensor, x.out()), SPINDLE_UNSUPPORTED, "not the CPU");
    tensor.dl_tensor.device.device_type = kDLCPU;
    ASSERT_OK(spindle_array_from_dlpack(&tensor, x.out()));
    EXPECT_EQ(valuesOf(x), (Floats{2, 3}));
    EXPECT_STATUS(spindle_array_assign(x, x), SPINDLE_BAD_ARGUMENT, "read-only");
  }
  EXPECT_EQ(deletions, 1);
}

TEST(COp, AllocatesResultsOrFillsGivenOnes) {
  const Array x = floats({1, 2, 3, 4, 5, 6}, {2, 3});
  const spindle_array* inputs[] = {x, x};
  Args args;
  ASSERT_OK(spindle_args_create(args.out()));
  ASSERT_OK(spindle_args_add_ints(args, Sizes{0, 1}.data(), 2));
  Array made, given = floats({}, {2, 2}), failed;
  ASSERT_OK(spindle_op_run("matmul", inputs, 2, args, nullptr, made.out(), 1));
  ASSERT_OK(spindle_op_run("matmul", inputs, 2, args, nullptr, given.out(), 1));
  EXPECT_EQ(valuesOf(made), (Floats{14, 32, 32, 77}));
  EXPECT_EQ(valuesOf(given), valuesOf(made));
  EXPECT_STATUS(spindle_op_run("matmul", inputs, 2, nullptr, nullptr, failed.out(), 1), SPINDLE_BAD_SHAPE,
                "inner sizes");
  EXPECT_STATUS(spindle_op_run("mat", inputs, 2, nullptr, nullptr, failed.out(), 1), SPINDLE_UNSUPPORTED, "'mat'");
}

}  // namespace
