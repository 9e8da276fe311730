#pragma once

// Every op family. Code that needs one family compiles faster with that header alone.
#include "ops/declarable/convolution.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/matmul.h"
