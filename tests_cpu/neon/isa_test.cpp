#include <gtest/gtest.h>

#include "execution/cpu_features.h"

// Or the other tests would pass on the scalar kernels alone.
TEST(Neon, IsChosen) { EXPECT_EQ(sd::bestIsa(), sd::Isa::Neon); }
