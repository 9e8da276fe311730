// Ops whose work grows with the number of elements, each on a square matrix of several sizes.
#include "harness.h"

namespace sd::bench {
namespace {

using enum DataType;

struct Family {
  std::string name;
  std::function<Call(int64_t side)> make;
};
using Families = std::vector<Family>;

NDArray square(int64_t side, DataType type = FLOAT32) { return random({side, side}, type, 1, 100); }
NDArray indices(int64_t count) { return random({count}, INT64, 0, static_cast<double>(count)); }

// Adds "GROUP/OP/TYPE" on `inputs` squares.
void addOnSquares(Families& families, const char* group, const char* op, DataType type, int inputs,
                  const ops::OpArgs& args = {}) {
  families.push_back({formatText("{}/{}/{}", group, op, type), [=](int64_t side) {
                        Call call{op, {square(side, type)}, args};
                        while (std::ssize(call.inputs) < inputs) call.inputs.push_back(call.inputs[0].dup());
                        return call;
                      }});
}

void addElementwise(Families& families) {
  for (const char* op : {"relu", "sqrt", "exp", "log", "tanh", "gelu_erf", "sign", "isnan"}) {
    addOnSquares(families, "elementwise", op, FLOAT32, 1);
  }
  for (const DataType type : {HALF, DOUBLE}) addOnSquares(families, "elementwise", "sigmoid", type, 1);
  for (const DataType type : {FLOAT32, HALF, BFLOAT16, DOUBLE, INT64})
    addOnSquares(families, "elementwise", "add", type, 2);
  for (const char* op : {"divide", "maximum", "less"}) {
    for (const DataType type : {FLOAT32, DOUBLE}) addOnSquares(families, "elementwise", op, type, 2);
  }
  addOnSquares(families, "elementwise", "less", INT64, 2);
  addOnSquares(families, "elementwise", "bool_not", BOOL, 1);
  for (const DataType other : {HALF, BFLOAT16, DOUBLE, UINT8, INT32, INT64, BOOL}) {
    for (const auto& [from, to] : {std::pair{FLOAT32, other}, {other, FLOAT32}}) {
      families.push_back({formatText("cast/{}/{}", from, to), [=](int64_t side) {
                            return Call{"cast", {square(side, from)}, {.iArgs = {static_cast<int64_t>(to)}}};
                          }});
    }
  }
}

void addReductions(Families& families) {
  for (const auto& [group, args] : {std::pair<const char*, ops::OpArgs>{"reduce/all", {}},
                                    {"reduce/rows", {.iArgs = {1}}},
                                    {"reduce/columns", {.iArgs = {0}}}}) {
    for (const char* op : {"reduce_sum", "reduce_max", "argmax"}) addOnSquares(families, group, op, FLOAT32, 1, args);
  }
  for (const DataType type : {HALF, DOUBLE})
    addOnSquares(families, "reduce/rows", "reduce_mean", type, 1, {.iArgs = {1}});
}

void addNormalizations(Families& families) {
  for (const DataType type : {FLOAT32, HALF}) {
    addOnSquares(families, "normalize/rows", "softmax", type, 1);
    families.push_back({formatText("normalize/rows/layer_norm/{}", type), [=](int64_t n) {
                          return Call{"layer_norm",
                                      {square(n, type), random({n}, type), random({n}, type)},
                                      {.iArgs = {1}, .tArgs = {1e-5}}};
                        }});
  }
  addOnSquares(families, "normalize/columns", "softmax", FLOAT32, 1, {.iArgs = {0}});
  families.push_back({"normalize/batchnorm", [](int64_t n) {
                        return Call{"batchnorm",
                                    {square(n), random({n}), random({n}, FLOAT32, 0.5, 2), random({n}), random({n})},
                                    {.iArgs = {1, 1, 1}, .tArgs = {1e-5}}};
                      }});
}

Families broadcastsAndMoves() {
  const auto flat = [](int64_t n) { return random({n * n}); };
  return {
      {"broadcast/scalar", [](int64_t n) { return Call{"add", {square(n), random({})}}; }},
      {"broadcast/row", [](int64_t n) { return Call{"add", {square(n), random({n})}}; }},
      {"broadcast/column", [](int64_t n) { return Call{"add", {square(n), random({n, 1})}}; }},
      {"broadcast/outer", [](int64_t n) { return Call{"add", {random({n, 1}), random({n})}}; }},
      {"broadcast/short_row", [](int64_t n) { return Call{"add", {random({n * n / 4, 4}), random({4})}}; }},
      {"broadcast/c_plus_f", [](int64_t n) { return Call{"add", {square(n), square(n).transpose()}}; }},
      {"copy/c_to_c", [](int64_t n) { return Call{"copy", {square(n)}, {}, 'c'}; }},
      {"copy/c_to_f/f32", [](int64_t n) { return Call{"copy", {square(n)}, {}, 'f'}; }},
      {"copy/c_to_f/f64", [](int64_t n) { return Call{"copy", {square(n, DOUBLE)}, {}, 'f'}; }},
      {"copy/c_to_f/u8", [](int64_t n) { return Call{"copy", {square(n, UINT8)}, {}, 'f'}; }},
      {"copy/planes_to_pixels", [](int64_t n) { return Call{"copy", {random({4, n * n / 4}).transpose()}, {}, 'c'}; }},
      {"copy/every_other", [](int64_t n) { return Call{"copy", {random({n, 2 * n}).slice(1, 0, 2 * n, 2)}, {}, 'c'}; }},
      {"copy/reversed", [](int64_t n) { return Call{"copy", {square(n).slice(1, n - 1, -1, -1)}, {}, 'c'}; }},
      {"concat/halves",
       [](int64_t n) { return Call{"concat", {random({n, n / 2}), random({n, n / 2})}, {.iArgs = {1}}}; }},
      {"concat/with_empty", [](int64_t n) { return Call{"concat", {random({n, 0}), square(n)}, {.iArgs = {1}}}; }},
      {"gather/rows", [](int64_t n) { return Call{"gather", {square(n), indices(n)}}; }},
      {"gather/columns", [](int64_t n) { return Call{"gather", {square(n), indices(n)}, {.iArgs = {1}}}; }},
      {"gather/elements", [=](int64_t n) { return Call{"gather", {flat(n), indices(n * n)}}; }},
      {"scatter/replace_rows", [](int64_t n) { return Call{"scatter_upd", {square(n), indices(n), square(n)}}; }},
      {"scatter/add_rows", [](int64_t n) { return Call{"scatter_add", {square(n), indices(n), square(n)}}; }},
      {"scatter/add_elements", [=](int64_t n) { return Call{"scatter_add", {flat(n), indices(n * n), flat(n)}}; }},
  };
}

}  // namespace

void addArrayCases(Suite suite) {
  Families families = broadcastsAndMoves();
  addElementwise(families);
  addReductions(families);
  addNormalizations(families);
  for (const Family& family : families) {
    for (const int64_t side : suite == Suite::Light ? Shape{256} : Shape{4, 16, 64, 256, 1024, 4096}) {
      addCall(formatText("{}/{}", family.name, side * side), [make = family.make, side] { return make(side); });
    }
  }
}

}  // namespace sd::bench
