#pragma once

#include "graph/test_graph.h"

namespace sd::test {

using namespace ops;

// Builds graphs on images [batch, channels, side, side] that hold for any batch and side, so that one model meets many
// shapes. Every op keeps values near [-1, 1], so that one tolerance serves all depths.
class RandomGraph : public TestGraph {
 public:
  RandomGraph(const Shape& shape, bool fixed, bool isStaged) : isStaged_(isStaged) {
    images_.push_back({input(shape, fixed), shape[1]});
    for (int64_t count = randomInt(3, 25); count > 0; --count) images_.push_back(grow(pick()));
    addOutput(images_.back().id);
    for (int64_t count = randomInt(0, 2); count > 0; --count) addOutput(pick().id);
  }

 private:
  struct Image {
    ValueId id;
    int64_t channels;
  };

  // Mostly the newest, which makes chains that passes can fuse.
  Image pick() { return randomInt(0, 2) > 0 ? images_.back() : images_[randomInt(0, std::ssize(images_) - 1)]; }
  ValueId partnerOf(const Image& x) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      const Image other = images_[randomInt(0, std::ssize(images_) - 1)];
      if (other.channels == x.channels) return other.id;
    }
    return randomInt(0, 1) == 0 ? weights({x.channels, 1, 1}) : scalar(0.75F);
  }
  ValueId permuted(ValueId x, const AxisOrder& order) { return add<permute>({x}, {.iArgs = order}); }

  Image grow(const Image& x) {
    const int64_t c = x.channels;
    const int64_t width = randomInt(1, 10);
    if (isStaged_ && randomInt(0, 2) == 0) return {throughACut(x), c};
    switch (randomInt(0, 13)) {
      case 0: {
        const std::array unary{&relu::kDef,    &ops::tanh::kDef, &neg::kDef,
                               &sigmoid::kDef, &ops::abs::kDef,  &identity::kDef};
        return {add(*unary[randomInt(0, unary.size() - 1)], {x.id}), c};
      }
      case 1: return {add<ops::add>({partnerOf(x), x.id}), c};
      case 2: {
        const std::array binary{&subtract::kDef, &maximum::kDef, &minimum::kDef};
        return {add(*binary[randomInt(0, binary.size() - 1)], {x.id, partnerOf(x)}), c};
      }
      case 3: return {add<multiply>({x.id, randomInt(0, 1) == 0 ? weights({c, 1, 1}) : scalar(-0.5F)}), c};
      case 4: return {add<multiply>({x.id, add<sigmoid>({randomInt(0, 1) == 0 ? x.id : partnerOf(x)})}), c};
      case 5: return {conv(x.id, c, width), width};
      case 6: return {add<ops::tanh>({conv(x.id, c, c, 3, 1)}), c};
      case 7:
        return {permuted(add<matmul>({permuted(x.id, {0, 2, 3, 1}), weights({c, width}, -0.3, 0.3)}), {0, 3, 1, 2}),
                width};
      case 8: return {permuted(x.id, {0, 1, 3, 2}), c};
      case 9: return slice(x);
      case 10: return c % 2 == 0 ? shuffle(x) : Image{add<softmax>({x.id}, {.iArgs = {1}}), c};
      case 11:
        return {add<batchnorm>({x.id, weights({c}), weights({c}, 1, 2), weights({c}), weights({c})},
                               BatchNormArgs{.axes = {1}}.encode()),
                c};
      default: return c > 24 ? slice(x) : join(x, pick());
    }
  }

  // One of a few things that keep an image's shape, on values from around a subgraph.
  ValueId growInside(graph::Graph& inner, ValueId x, const Image& outer) {
    const int64_t c = outer.channels;
    const auto pointwise = ConvArgs{.weightFormat = WeightFormat::ChannelsFirst}.encode(conv2d::kDef);
    switch (randomInt(0, 4)) {
      case 0: return x;
      case 1: return inner.capture(outer.id);
      case 2: return inner.add<permute>({x}, {.iArgs = {0, 1, 3, 2}});
      case 3: return inner.add<ops::tanh>({inner.add<conv2d>({x, inner.capture(weights({c, c, 1, 1}))}, pointwise)});
      default: return inner.add<subtract>({x, inner.capture(partnerOf(outer))});
    }
  }

  ValueId throughACut(const Image& x) {
    const ValueId shape = add<shape_of>({x.id});
    // No element passes a million, which nobody can know before the run.
    const ValueId large = add<shape_of>({add<non_zero>({add<greater>({x.id, scalar(1e6F)})})});
    const ValueId zero = add<gather>({large, integers({1})});
    const int64_t kind = randomInt(0, 3);
    if (kind == 0) return add<reshape>({x.id, add<ops::add>({shape, zero})});
    std::vector<graph::Graph> subgraphs(kind == 1 ? 1 : 2);
    if (kind == 1) {
      graph::Graph& body = subgraphs[0];
      body.addParameter();
      body.addOutput(body.addParameter());
      body.addOutput(growInside(body, body.addParameter(), x));
      return addControl(loop::kDef, {integers({randomInt(0, 3)}), kNoValue, x.id}, {}, subgraphs, {""})[0];
    }
    for (graph::Graph& branch : subgraphs) branch.addOutput(growInside(branch, branch.capture(x.id), x));
    const ValueId condition =
        kind == 2 ? add<greater>({add<gather>({shape, integers({2})}), integers({3})})
                  : add<greater>({add<reduce_sum>({x.id}), scalar(randomInt(0, 1) == 0 ? -1e9F : 1e9F)});
    return addControl(branch::kDef, {condition}, {}, subgraphs, {""})[0];
  }

  Image slice(const Image& x) {
    const int64_t first = randomInt(0, x.channels - 1);
    if (randomInt(0, 3) == 0) {
      return {add<slice_axes>({x.id}, SliceAxesArgs{{first}, {-1000}, {1}, {-1}}.encode()), first + 1};
    }
    const int64_t end = randomInt(first + 1, x.channels);
    return {add<slice_axes>({x.id, integers({first}), integers({end}), integers({1})}), end - first};
  }

  Image join(const Image& a, const Image& b) {
    return {add<concat>({a.id, b.id}, {.iArgs = {1}}), a.channels + b.channels};
  }

  Image shuffle(const Image& x) {
    const ValueId shape = add<shape_of>({x.id});
    const auto sizes = [&](std::initializer_list<int64_t> axes) { return add<gather>({shape, integers(axes)}); };
    const ValueId split = add<concat>({sizes({0}), integers({2, x.channels / 2}), sizes({2, 3})});
    return {add<reshape>({permuted(add<reshape>({x.id, split}), {0, 2, 1, 3, 4}), shape}), x.channels};
  }

  bool isStaged_;
  std::vector<Image> images_;
};

}  // namespace sd::test
