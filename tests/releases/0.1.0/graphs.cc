// Tensors, graphs, every op builder, an op of one's own, and sessions.
#include "expect.h"

namespace {

constexpr gw::OpDef twice_op{"Twice", "float32",
                             [](const gw::OpContext& op) -> std::vector<gw::TensorInfo> {
                               return {{op.dtype(0), op.shape(0)}};
                             },
                             [](const gw::OpContext& op) -> gw::Kernel {
                               return {[count = op.shape(0).size()](const gw::Buffers& data) {
                                 gw::parallel_ranges(count, 1, [&](int64_t begin, int64_t end, int) {
                                   for (int64_t at = begin; at < end; ++at)
                                     data.out<float>()[at] = 2 * data.in<float>(0)[at];
                                 });
                               }};
                             },
                             [](const gw::GradientContext& node) { return 2 * node.gradient(); }};

void use_tensors() {
  gw::Tensor matrix = gw::Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  for (float& value : matrix.values<float>()) value *= 2;
  EXPECT(near(matrix.clone().reshape({gw::any}).rows(1, 3).cast(gw::DType::int64), {4, 6}));
  EXPECT(matrix.byte_size() == 16 && gw::to_string(matrix.shape()) == "[2, 2]");
  std::vector<int32_t> numbers{7, 8};
  EXPECT(gw::Tensor::borrow({2}, numbers.data()).data() == numbers.data());
  EXPECT(gw::Tensor::scalar(std::string("text")).item<std::string>() == "text");
  EXPECT(gw::Shape::of_rank(2).is_compatible_with({3, 4}) && !gw::Shape::unknown().has_rank());
  EXPECT(gw::size_of(gw::dtype_of<double>()) == 8 && gw::is_floating(gw::DType::float64));
  static_assert(std::variant_size_v<gw::Attr> == 13);
  EXPECT(gw::Attrs{{"slope", 0.5}}.get<double>("slope") == 0.5);
}

void use_elementwise_ops() {
  const gw::Graph g;
  gw::Session session(g, {1, true, 8, false});
  const gw::Output x = gw::constant(g, gw::Tensor::of<float>({2}, {1, 4}), "x");
  const auto is = [&](const gw::Output& y, const std::vector<double>& values) {
    return near(session.run(y), values);
  };
  EXPECT(is(-x + 2 * x - x / 2, {0.5, 2}));
  EXPECT(is(gw::divide(gw::multiply(gw::subtract(gw::add(x, 2), 1), 3, "product"), 2), {3, 7.5}));
  EXPECT(is(gw::add_n({gw::floor_divide(x, 3), gw::floor_mod(x, 3), gw::divide_no_nan(x, 0)}), {1, 2}));
  EXPECT(is(gw::pow(x, 2) + gw::squared_difference(x, 2) + gw::square(x), {3, 36}));
  EXPECT(is(gw::maximum(x, 2) + gw::minimum(x, 2) + gw::clip_by_value(x, 2, 3), {5, 9}));
  EXPECT(
      is(gw::abs(gw::negative(x)) + gw::sign(x) + gw::sqrt(x) + gw::rsqrt(x) + gw::reciprocal(x), {5, 7.75}));
  EXPECT(is(gw::floor(x / 3) + gw::ceil(x / 3) + gw::round(x / 3), {1, 4}));
  EXPECT(is(gw::log(gw::exp(x)) + gw::log1p(x - 1), {1, 4 + std::log(4)}));
  EXPECT(is(gw::sin(x) * gw::cos(x) + gw::erf(x), {std::sin(2) / 2 + std::erf(1), std::sin(8) / 2 + 1}));
  EXPECT(is(gw::logical_and(gw::less(x, 2), gw::less_equal(x, 1)), {1, 0}));
  EXPECT(is(gw::logical_or(gw::greater(x, 5), gw::logical_not(gw::greater_equal(x, 4))), {1, 0}));
  EXPECT(is(gw::select(gw::equal(x, 1), 5, x) + gw::cast(gw::not_equal(x, 1), gw::DType::float32), {5, 5}));
  EXPECT(is(gw::is_finite(gw::check_numerics(gw::stop_gradient(gw::identity(x)), "x")), {1, 1}));
  EXPECT(is(gw::relu(x - 2) + gw::relu6(2 * x) + gw::leaky_relu(x - 2, 0.5) + gw::elu(x), {2.5, 14}));
  EXPECT(is(gw::tanh(x - x) + gw::sigmoid(x - x) + gw::gelu(x - x) + gw::silu(x - x), {0.5, 0.5}));
  EXPECT(is(gw::softplus(x - x) + gw::log_softmax(x - x) + gw::softmax(x - x), {0.5, 0.5}));
  EXPECT(is(gw::dropout(gw::bias_add(x, x), 0), {2, 8}));
  const gw::Output doubled = g.add(twice_op, {x}).output();
  EXPECT(is(doubled, {2, 8}) && is(gw::gradient(doubled * x, x), {4, 16}));
  EXPECT(is(g.add(gw::builtin_op("Neg"), {x}, {}, "negated").output(), {-1, -4}));
  EXPECT(!gw::builtin_ops().empty() && !gw::instruction_set().empty());
}

void use_array_ops() {
  const gw::Graph g({.seed = 3});
  gw::Session session(g);
  const gw::Output x = gw::reshape(gw::range(g, 1, 7, 1, gw::DType::float32), {2, -1});
  const gw::Output ids = gw::constant(g, gw::Tensor::of<int32_t>({2}, {1, 1}));
  const auto is = [&](const gw::Output& y, const std::vector<double>& values) {
    return near(session.run(y), values);
  };
  EXPECT(is(gw::shape_of(x) + gw::dim(x, 0) + gw::element_count(x), {10, 11}));
  EXPECT(is(gw::fill(g, {gw::dim(x, 0)}, 3) + gw::reduce_sum(gw::zeros_like(x) + gw::ones_like(x)), {9, 9}));
  EXPECT(is(gw::one_hot(ids, 2), {0, 1, 0, 1}) && is(gw::gather(x, ids, 1), {2, 2, 5, 5}));
  EXPECT(is(gw::squeeze(gw::expand_dims(gw::transpose(x, {1, 0}), 0), 0), {1, 4, 2, 5, 3, 6}));
  EXPECT(is(gw::tile(ids, {2}) + gw::broadcast_to(gw::dim(x, 1), {4}), {4, 4, 4, 4}));
  EXPECT(is(gw::slice(gw::reverse(x, 1), {0, 1}, {1, -1}), {2, 1}));
  EXPECT(is(gw::pad(gw::strided_slice(x, {{.at = -1}, {.stride = 2}}), {{1, 0}}), {0, 4, 6}));
  EXPECT(is(gw::concat(gw::split(x, 2, 0), 1), {1, 2, 3, 4, 5, 6}));
  EXPECT(is(gw::stack(gw::unstack(gw::split_sizes(x, {1, -1}, 1)[1]), 1), {2, 5, 3, 6}));
  EXPECT(is(gw::segment_sum(x, ids, 2), {0, 0, 0, 5, 7, 9}));
  EXPECT(is(gw::reduce_mean(gw::embedding_lookup(x, ids), {0, 1}, {.keep_dims = true}), {5}));
  EXPECT(is(gw::reduce_prod(x, 1) + gw::reduce_max(x, 1) + gw::reduce_min(x, 1), {10, 130}));
  EXPECT(is(gw::reduce_all(gw::greater(x, 2), 1), {0, 1}) && is(gw::reduce_any(gw::less(x, 2), 1), {1, 0}));
  const auto [mean, variance] = gw::moments(x, 0);
  EXPECT(is(mean + variance, {4.75, 5.75, 6.75}) && is(gw::argmax(x) - gw::argmin(x), {2, 2}));
  const auto [values, indices] = gw::top_k(x, 1);
  EXPECT(is(values, {3, 6}) && is(indices, {2, 2}));
  EXPECT(is(gw::cumsum(x, 1, {true, true}), {5, 3, 0, 11, 6, 0}));
  EXPECT(is(gw::matmul(x, x, {false, true}), {14, 32, 32, 77}));

  const gw::Output image = gw::reshape(x, {1, 2, 3, 1});
  const gw::Output filter = gw::fill(g, {2, 2, 1, 1}, 1), one = gw::fill(g, {1}, 1);
  EXPECT(is(gw::conv2d(image, filter, {1, gw::Padding::valid, 1}), {12, 16}));
  EXPECT(is(gw::depthwise_conv2d(image, filter, {.strides = 2}), {12, 9}));
  EXPECT(is(gw::conv2d_transpose(gw::max_pool(image), filter, {2, 3}, {.strides = 2}), {5, 5, 6, 5, 5, 6}));
  EXPECT(is(gw::avg_pool(image, {.window = {2, 3}}), {3.5}));
  const auto [normalised, batch_mean, batch_variance] = gw::batch_norm(image, one, one, {.epsilon = 0.01});
  EXPECT(is(gw::reduce_mean(normalised), {1}) && is(batch_mean, {3.5}) && is(batch_variance, {3.5}));
  EXPECT(is(gw::batch_norm_with(image, one, one, one, one, {0}), {1, 2, 3, 4, 5, 6}));
  EXPECT(is(gw::layer_norm(image, one, one), {1, 1, 1, 1, 1, 1}));
  EXPECT(is(gw::attention(x - x, x, x, {.causal = true}), {1, 2, 3, 2.5, 3.5, 4.5}));
  EXPECT(is(gw::softmax_cross_entropy(x - x, gw::one_hot(ids, 3)), {std::log(3), std::log(3)}));
  EXPECT(is(gw::sparse_softmax_cross_entropy(x - x, ids), {std::log(3), std::log(3)}));
  EXPECT(is(gw::sigmoid_cross_entropy(one - 1, one), {std::log(2)}));
  EXPECT(is(gw::mean_squared_error(x, x + 3) + gw::huber_loss(x, x + 3, 2), {13}));
  EXPECT(is(gw::floor(gw::random_uniform(g, {2}, {5, 6})), {5, 5}));
  EXPECT(is(gw::random_normal(g, {1}, {2, 0}) + gw::truncated_normal(g, {1}, {.mean = 1, .stddev = 0}), {3}));
  EXPECT(is(gw::random_categorical(x * 1000, 1), {2, 2}));
}

void use_variables_and_sessions() {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any}, gw::DType::float64);
  const gw::Variable w = g.scoped("model", [&] {
    return gw::variable(g, "w", {2}, gw::init::constant(1), {gw::DType::float64, true});
  });
  const gw::Output scale = gw::placeholder_with_default(gw::Operand(2).like(x), "scale");
  const gw::Output y = gw::reduce_sum(w * x * scale, {}, {}, "y");
  int count = 0;
  for (const gw::Initializer& initializer :
       {gw::init::zeros(), gw::init::ones(), gw::init::uniform(0, 1), gw::init::normal(1),
        gw::init::truncated_normal(1), gw::init::glorot_uniform(), gw::init::he_normal(),
        gw::init::values(gw::Tensor::of<int>({2}, {1, 2})), gw::init::from(gw::fill(g, {2}, 1))}) {
    gw::variable(g, "v" + std::to_string(count++), {2}, initializer).set_trainable(false);
  }
  EXPECT(g.variables().size() == 10 && g.trainable_variables("model").at(0).key() == "model/w");
  EXPECT(g.node("y").type() == "Sum" && g.tensor("y:0") == y && g.contains("model/w/read"));
  EXPECT(w.initializer().input(0) == w.ref() && y.node().op().kind == gw::OpKind::pure);

  gw::Session session(g, {.threads = 2});
  const gw::Feeds feeds{{x, gw::Tensor::of<double>({2}, {3, 4})}};
  gw::Profile profile;
  const auto [value, slopes] =
      session.run(feeds, y, gw::gradients(y, {w, x}), gw::no_op(g), gw::RunOptions{&profile});
  EXPECT(near(value, {14}) && near(slopes.at(0), {6, 8}) && near(slopes.at(1), {2, 2}));
  EXPECT(!profile.entries().empty() && !profile.table(3).empty());
  EXPECT(gw::gradient_error(session, y, feeds, {1e-6}) < 1e-6);
  EXPECT(near(session.run({feeds[0], {scale, 1}}, y), {7}) && throws([&] { session.run(y); }));

  const gw::Output place = gw::constant(g, gw::Tensor::of<int>({1}, {0}));
  const gw::Output five = gw::fill(g, {1}, 5, gw::DType::float64);
  session.run(feeds, gw::group({gw::assign(w, x).node(), gw::assign_add(w, x).node()}));
  session.run(gw::scatter_add(w, place, five * 2), gw::scatter_sub(w, place, five));
  {
    const gw::Scope after = g.control_dependencies({gw::assign_sub(w, x).node()});
    EXPECT(near(session.run(feeds, gw::identity(w.ref())), {8, 4}));
  }
  session.set_value(w, feeds[0].value);
  EXPECT(near(session.value(w), {3, 4}) && session.threads() == 2);
  g.finalize();
  EXPECT(throws([&] { gw::relu(x); }));

  std::string warning;
  const gw::WarningSink outer = gw::set_warning_sink([&](std::string_view text) { warning = text; });
  gw::warn("mine");
  gw::set_warning_sink(outer);
  const gw::Limits usual = gw::set_limits({.tensor_bytes = 64});
  EXPECT(warning == "mine" && throws([] { gw::Tensor(gw::DType::float32, {17}).size(); }));
  gw::set_limits(usual);
}

}  // namespace

int main() {
  use_tensors();
  use_elementwise_ops();
  use_array_ops();
  use_variables_and_sessions();
}
