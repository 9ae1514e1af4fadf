// What Keras cannot judge of attention's cache and the layers for images: tests/interop/test_keras_layers.py
// has their values.
#include <gradweave/gradweave.h>

#include "testing.h"

namespace {

gw::Tensor noise(const gw::Shape& shape) {
  const gw::Graph g;
  return gw::Session(g).run(gw::random_uniform(g, shape));
}

}  // namespace

TEST_CASE("a loop that carries attention's cache gives what the whole sequence does") {
  const gw::Graph g;
  const gw::Output x = gw::constant(g, noise({2, 5, 6})),
                   capacity = gw::placeholder(g, "capacity", {}, gw::DType::int32);
  const gw::MultiHeadAttention layer(3, 2, {.causal = true, .rotary = true});
  const gw::Output whole = gw::transpose(layer(x), {1, 0, 2});
  const gw::ScanResult steps = gw::scan(
      [&](const auto& state, const auto& rows) {
        const auto [output, cache] = layer.attend_cached(gw::expand_dims(rows[0], 1), state[0], rows[1]);
        return gw::ScanStep{{cache}, {gw::squeeze(output, 1)}};
      },
      {layer.empty_cache(g, 2, capacity)}, {gw::transpose(x, {1, 0, 2}), gw::range(g, 0, 5)});
  const gw::Output error = gw::reduce_max(gw::abs(steps.stacked[0] - whole));
  CHECK(g.variables().size() == 8);
  gw::Session session(g);
  for (const int room : {5, 9}) CHECK(session.run({{capacity, room}}, error).item<double>() < 1e-6);
  CHECK_THAT(error_of([&] { session.run({{capacity, 4}}, error); }), says("place_within_cache_capacity"));
}

TEST_CASE("augmentation draws anew in each run, and the same on any number of threads") {
  const gw::Graph g;
  const gw::Chain augment({gw::RandomFlip(), gw::RandomCrop(30, {.padding = 2}), gw::RandomRotation(0.1),
                           gw::RandomColorJitter({0.1, 0.1, 0.1, 0.1})});
  const gw::Output x = gw::constant(g, noise({16, 30, 30, 3})), y = augment(x, gw::Mode::training);
  CHECK(augment(x, gw::Mode::inference) == x);
  gw::Session alone(g, {.threads = 1}), team(g, {.threads = 3});
  const std::vector<float> first = alone.run(y).to_vector<float>();
  CHECK(team.run(y).to_vector<float>() == first);
  CHECK(team.run(y).to_vector<float>() != first);
}

TEST_CASE("layers for images and sequences say what they need") {
  const gw::Graph g;
  const gw::Output images = gw::placeholder(g, "images", {gw::any, 4, 4, 6});
  const gw::Output steps = gw::placeholder(g, "steps", {gw::any, 4, 6});
  const gw::MultiHeadAttention causal(2, 3, {.causal = true});
  const std::vector<std::pair<std::function<void()>, std::string>> mistakes{
      {[&] { gw::Conv1D(2, 3)(images); }, "[batch, steps, features]"},
      {[&] { gw::MaxPool1D()(images); }, "[batch, steps, features]"},
      {[] { gw::Conv1D(2, 3, {.padding = gw::Padding::valid, .causal = true}); }, "does not go with"},
      {[&] { gw::Conv2DTranspose(2, 3)(steps); }, "[batch, height, width, channels]"},
      {[] { gw::DepthwiseConv2D(3, {.depth_multiplier = 0}); }, "positive number"},
      {[&] { gw::GroupNorm(4)(images); }, "4 equal groups"},
      {[] { gw::MultiHeadAttention(2, 3, {.rotary = true}); }, "even number"},
      {[&] { gw::rotary_positions(steps, gw::shape_of(steps)); }, "must be a scalar"},
      {[&] { gw::MultiHeadAttention(2, 3).attend_cached(steps, causal.empty_cache(g, 1, 8), 0); },
       "`causal`"},
      {[&] { causal.attend_cached(steps, steps, 0); }, "as from empty_cache"},
      {[&] {
         gw::resize_images(gw::cast(images, gw::DType::uint8), {2, 2});
       },
       "cast the images"},
      {[&] {
         gw::resize_images(images, {2, 0});
       },
       "positive size"},
      {[&] { gw::RandomCrop(7, {.padding = 1})(images, gw::Mode::training); }, "7 x 7 pixels or more"},
      {[] { gw::RandomRotation(15); }, "degrees / 360"},
      {[&] { gw::RandomColorJitter({.hue = 0.1})(images, gw::Mode::training); }, "grey or RGB"},
      {[&] { gw::RandomFlip()(images); }, "pass Mode::training"}};
  for (const auto& [mistake, message] : mistakes) CHECK_THAT(error_of(mistake), says(message));

  const gw::Output free = gw::placeholder(g, "free", {gw::any, gw::any, gw::any, 1});
  for (const gw::Mode mode : {gw::Mode::training, gw::Mode::inference}) {
    const gw::Output crop = gw::RandomCrop(3)(free, mode);
    CHECK_THAT(error_of([&] {
                 gw::Session(g).run({{free, noise({2, 4, 2, 1})}}, crop);
               }),
               says("cannot take 3 elements"));
  }
}
