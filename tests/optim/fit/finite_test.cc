// No fit leaves a model or a checkpoint that is not finite.
#include "models.h"

namespace {

Reals state_of(const gw::Model& model) { return values_of(model, model.graph().variables()); }

}  // namespace

TEST_CASE("a gradient that is not finite is named, and its step changes nothing") {
  const TempFolder folder;
  const gw::Loss root{[](const gw::Output& p, const gw::Output& t) { return gw::sqrt(gw::square(p - t)); }};
  const gw::MinimizeOptions clipping = GENERATE(gw::MinimizeOptions{}, gw::MinimizeOptions{.clip_value = 1},
                                                gw::MinimizeOptions{.clip_norm = 1});
  gw::Model model = line(0);
  model.compile(gw::Adam(), root, {}, clipping);
  const Reals before = state_of(model);
  CHECK_THAT(error_of([&] { model.fit(pairs({1}, {0}), {.logdir = folder.path(), .verbose = false}); }),
             says("the gradient of 'sequential/dense/kernel'"));
  CHECK(state_of(model) == before);
  CHECK(gw::find_checkpoints(folder.path()).empty());
}

TEST_CASE("a gradient whose square overflows does not reach Adam's slots") {
  gw::Model model = line(0);
  model.compile(gw::Adam(), gw::loss::mean_absolute_error());
  CHECK_THAT(error_of([&] { model.fit(pairs({1e30}, {1}), quietly); }), says("kernel") && says("row 0 "));
}

TEST_CASE("the check of a table's gradient leaves its update sparse") {
  gw::Sequential model({1}, {gw::Embedding(1000, 1), gw::Flatten()}, {.input_dtype = gw::DType::int32});
  model.compile(gw::SGD(), gw::loss::mean_squared_error());
  gw::Profile profile;
  model.fit(pairs({3}, {0}), {.verbose = false, .profile = &profile});
  CHECK_THAT(profile.table(), says("ApplyGradientDescentToRows"));
  model.compile(gw::SGD(), {[](const gw::Output& p, const gw::Output&) { return gw::sqrt(p - p); }});
  CHECK_THAT(error_of([&] { model.fit(pairs({3}, {0}), quietly); }),
             says("the gradient of 'sequential/embedding/"));
}

TEST_CASE("a huge cell does not reach batch norm's statistics") {
  gw::Sequential model({1}, {gw::BatchNorm(), gw::Dense(1)});
  model.compile(gw::SGD(), gw::loss::mean_squared_error(), {}, {.accumulate = GENERATE(1, 2)});
  const Reals before = state_of(model);
  CHECK_THAT(error_of([&] {
               model.fit(pairs({1, 2, 1e20, 3, 4}, {0, 1, 0, 1, 0}),
                         {.batch_size = 4, .shuffle = false, .verbose = false});
             }),
             says("batch_norm/moving_variance") && says("row 2 "));
  CHECK(state_of(model) == before);
}

TEST_CASE("what only an optimizer's rule spoils is an error, and is not saved") {
  const TempFolder folder;
  gw::Model model = line(NAN);
  CHECK_THAT(error_of([&] { model.fit(pairs({1}, {1}), {.logdir = folder.path(), .verbose = false}); }),
             says("'sequential/dense/kernel' is not finite"));
  CHECK(gw::find_checkpoints(folder.path()).empty());
  CHECK_THAT(error_of([&] { line(NAN).fit(pairs({1}, {1}), quietly); }), says("is not finite"));
}
