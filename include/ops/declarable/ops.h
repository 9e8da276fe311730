#pragma once

// Every op family. Code that needs one family compiles faster with that header alone.
#include "ops/declarable/assembly.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/linalg.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/packing.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"
#include "ops/declarable/window_chain.h"
