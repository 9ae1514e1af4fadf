// Runs a layer, an optimizer or a schedule on arrays from tests/interop/test_keras.py, which then does the
// same in Keras.
//
//   keras_driver layer|optimizer|schedule NAME IN.npz OUT_FOLDER
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

namespace {

using Arrays = std::map<std::string, gw::Tensor>;

gw::Output cross_attention(const gw::Output& x) {
  const gw::Output memory = gw::strided_slice(x, {{}, {.end = 3}});
  const gw::Output mask = gw::constant(x.graph(), gw::Tensor::of<bool>({1, 1, 3}, {true, false, true}));
  return gw::MultiHeadAttention(2, 3).attend(x, memory, mask);
}

/// From a state that is not zero, with gaps in the mask. Gives the outputs plus the last of the final states.
template <class Recurrent>
gw::Lambda masked(const Recurrent& layer, size_t states) {
  return gw::Lambda([=](const gw::Output& x) {
    const gw::Output first = gw::strided_slice(x, {{}, {}, {.at = 0}}),
                     start = gw::strided_slice(x, {{}, {.at = 0}, {.end = 3}});
    const gw::RecurrentResult run =
        layer.call(x, {.mask = gw::greater(first, 0.7), .state = std::vector(states, start)});
    return run.output + gw::reduce_sum(run.state.back());
  });
}

/// Gives the outputs in both modes and, after a step of SGD at rate 1 on sum(training * "slope"), the
/// weights.
Arrays run_layer(const std::string& name, const Arrays& in) {
  const std::map<std::string, gw::AnyLayer> layers{
      {"dense", gw::Dense(5, {.activation = gw::tanh})},
      {"conv", gw::Conv2D(4, {3, 2}, {.strides = 2, .activation = gw::relu})},
      {"dilated", gw::Conv2D(4, 2, {.padding = gw::Padding::valid, .dilations = 2, .bias = false})},
      {"pools", gw::Chain({gw::Conv2D(2, 1), gw::MaxPool2D(), gw::AvgPool2D({.window = 3, .strides = 1}),
                           gw::Flatten()})},
      {"global_pool", gw::Chain({gw::Dense(3), gw::GlobalAvgPool()})},
      {"batch_norm", gw::BatchNorm({.momentum = 0.9})},
      {"layer_norm", gw::LayerNorm()},
      {"embedding", gw::Embedding(7, 3)},
      {"lstm", gw::LSTM(3)},
      {"lstm_sequences", gw::LSTM(3, {.return_sequences = true})},
      {"gru", gw::GRU(3)},
      {"gru_backwards", gw::GRU(3, {.return_sequences = true, .go_backwards = true})},
      {"masked_lstm", masked(gw::LSTM(3, {.return_sequences = true}), 2)},
      {"masked_gru", masked(gw::GRU(3), 1)},
      {"bidirectional_lstm", masked(gw::LSTM(3, {.return_sequences = true, .bidirectional = true}), 4)},
      {"bidirectional_gru", gw::GRU(3, {.bidirectional = true})},
      {"attention", gw::MultiHeadAttention(2, 3)},
      {"causal_attention", gw::MultiHeadAttention(2, 3, {.causal = true})},
      {"cross_attention", cross_attention}};
  const gw::Layer& layer = *layers.at(name);
  const gw::Graph g;
  std::vector<int64_t> dims = in.at("x").shape().dims();
  dims[0] = gw::any;
  const auto x = gw::placeholder(g, "x", gw::Shape(dims), in.at("x").dtype());
  const auto training = layer(x, gw::Mode::training), inference = layer(x, gw::Mode::inference);
  const auto step =
      gw::SGD({.learning_rate = 1}).minimize(gw::reduce_sum(training * gw::constant(g, in.at("slope"))));

  gw::Session session(g);
  const std::vector<gw::Variable> weights = layer.variables();
  for (size_t index = 0; index < weights.size(); ++index) {
    session.set_value(weights[index], in.at("w" + std::to_string(index)).reshape(weights[index].shape()));
  }
  Arrays out;
  std::tie(out["training"], out["inference"]) = session.run({{x, in.at("x")}}, training, inference, step);
  for (size_t index = 0; index < weights.size(); ++index)
    out["w" + std::to_string(index)] = session.value(weights[index]);
  return out;
}

/// Takes a step for each row of "x", on sum((a * row + b)^2).
Arrays run_optimizer(const std::string& name, const Arrays& in) {
  const gw::Graph g;
  const auto a = gw::variable(g, "a", in.at("a").shape(), gw::init::values(in.at("a")));
  const auto b = gw::variable(g, "b", {}, gw::init::values(in.at("b")));
  const auto row = gw::placeholder(g, "row", {1, gw::any});
  const auto loss = gw::reduce_sum(gw::square(a * row + b));
  const gw::Variable step = gw::global_step(g);
  const gw::Output schedule = gw::cosine_decay(step, {.rate = 0.05, .steps = 6, .warm_up_steps = 3});
  const std::map<std::string, gw::Node> steps{
      {"sgd", gw::SGD().minimize(loss)},
      {"momentum", gw::SGD({.momentum = 0.9}).minimize(loss)},
      {"nesterov", gw::SGD({.momentum = 0.9, .nesterov = true}).minimize(loss)},
      {"adam", gw::Adam({.learning_rate = 0.05, .epsilon = 0.1}).minimize(loss)},
      {"adamw", gw::AdamW({.learning_rate = 0.05, .weight_decay = 0.5}).minimize(loss)},
      {"rmsprop", gw::RMSProp({.learning_rate = 0.05, .epsilon = 0.1}).minimize(loss)},
      {"rmsprop_momentum", gw::RMSProp({.learning_rate = 0.01, .rho = 0.8, .momentum = 0.5}).minimize(loss)},
      {"adagrad", gw::Adagrad({.learning_rate = 0.1}).minimize(loss)},
      {"clip_value", gw::SGD().minimize(loss, {.clip_value = 2})},
      {"clip_norm", gw::SGD().minimize(loss, {.clip_norm = 15})},
      {"scheduled_adamw",
       gw::AdamW({.learning_rate = schedule, .weight_decay = 0.5}).minimize(loss, {.global_step = step})}};
  gw::Session session(g);
  for (auto [values] : gw::Dataset{{"x", in.at("x")}}.batches<1>({.size = 1, .shuffle = false})) {
    session.run({{row, values}}, steps.at(name));
  }
  return {{"a", session.value(a)}, {"b", session.value(b)}};
}

Arrays run_schedule(const std::string& name, const Arrays& in) {
  const gw::Graph g;
  const auto step = gw::placeholder(g, "step", {}, gw::DType::int64);
  const std::map<std::string, gw::Output> rates{
      {"step", gw::step_decay(step, {.rate = 0.1, .steps = 7, .factor = 0.5})},
      {"exponential", gw::exponential_decay(step, {.rate = 0.1, .steps = 7, .factor = 0.5})},
      {"cosine", gw::cosine_decay(step, {.rate = 0.1, .steps = 20, .final_rate = 0.01})},
      {"warm_cosine", gw::cosine_decay(step, {.rate = 0.1, .steps = 20, .warm_up_steps = 5})},
      {"warm_up", gw::warm_up(step, 5, 0.1)}};
  gw::Session session(g);
  std::vector<float> values;
  for (const int64_t at : in.at("steps").to_vector<int64_t>())
    values.push_back(session.run({{step, at}}, rates.at(name)).item<float>());
  return {{"rates", gw::Tensor::of({values.size()}, values)}};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 5) return 2;
  const std::string kind = arguments[1];
  const auto run = kind == "layer" ? run_layer : kind == "optimizer" ? run_optimizer : run_schedule;
  for (const auto& [name, values] : run(arguments[2], gw::read_npz(arguments[3]))) {
    gw::write_npy(std::filesystem::path(arguments[4]) / (name + ".npy"), values);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
