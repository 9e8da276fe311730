#pragma once

#include "formats/onnx/term.h"

namespace sd::formats::onnx {

/// The inputs of `tree_ensemble` after x, from the attributes of TreeEnsembleRegressor or TreeEnsembleClassifier,
/// which list leaves among the nodes and name both by tree. `votes` is "target" or "class".
std::vector<Term> readTreeTables(NodeReader& node, std::string_view votes);

/// A list of floats, which may instead be in a tensor attribute called NAME_as_tensor. Empty if there is neither.
std::vector<double> realList(NodeReader& node, const std::string& name);

}  // namespace sd::formats::onnx
