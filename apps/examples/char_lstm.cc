// Learns to spell like the lines of a text, whatever their lengths: `char_lstm TEXT [STEPS]`.
// The loop that samples new lines is part of the graph, so one run writes them all.
#include <gradweave/gradweave.h>

#include <fstream>
#include <iostream>
#include <utility>

namespace gw = gradweave;
using Tensors = std::vector<gw::Output>;

constexpr int bytes = 256, units = 128, batch = 32, longest = 80;

/// [batch, the longest of them + 2]. Each line has a line break before and after it, and then zeros.
gw::Tensor draw_lines(const std::vector<std::string>& lines, gw::Random& random) {
  std::vector<std::string> drawn(batch);
  for (std::string& line : drawn) line = '\n' + lines[random.below(std::ssize(lines))] + '\n';
  const size_t width = std::ranges::max(drawn, {}, &std::string::size).size();
  std::vector<uint8_t> all(batch * width);
  for (size_t row = 0; row < batch; ++row) std::ranges::copy(drawn[row], &all[row * width]);
  return gw::Tensor::of({batch, width}, all).cast(gw::DType::int32);
}

int main(int count, char** arguments) try {
  std::vector<std::string> lines;
  std::ifstream file(count > 1 ? arguments[1] : "");
  for (std::string line; std::getline(file, line);) lines.push_back(line.substr(0, longest));
  if (lines.empty()) {
    std::cerr << "usage: char_lstm TEXT [STEPS], where TEXT is a file with some lines\n";
    return 2;
  }

  const gw::Graph g;
  const gw::Embedding embed(bytes, 24);
  const gw::LSTM lstm(units, {.return_sequences = true});
  const gw::Dense head(bytes);

  const gw::Output text = gw::placeholder(g, "text", {gw::any, gw::any}, gw::DType::int32);
  const gw::Output seen = gw::strided_slice(text, {{}, {.end = -1}}),
                   next = gw::strided_slice(text, {{}, {.begin = 1}});
  const gw::Output counts = gw::not_equal(next, 0);
  const gw::Output logits = head(lstm.call(embed(seen), {.mask = counts}).output);
  const gw::Output weights = gw::cast(counts, gw::DType::float32);
  const gw::Output loss =
      gw::reduce_sum(gw::sparse_softmax_cross_entropy(logits, next) * weights) / gw::reduce_sum(weights);
  const gw::Node train = gw::Adam({.learning_rate = 0.01}).minimize(loss, {.clip_norm = 1});

  // The state is the last byte of eight lines, and the LSTM's own.
  const auto write_byte = [&](const Tensors& state, const Tensors&) {
    const gw::RecurrentResult step = lstm.call(embed(state[0]), {.state = {state[1], state[2]}});
    const gw::Output drawn = gw::random_categorical(head(gw::squeeze(step.output, 1)) / 0.7);
    return gw::ScanStep{{drawn, step.state[0], step.state[1]}, {gw::squeeze(drawn, 1)}};
  };
  const gw::Output start = gw::fill(g, {8, 1}, '\n', gw::DType::int64), zeros = gw::fill(g, {8, units}, 0);
  const gw::Output written =
      gw::scan(write_byte, {start, zeros, zeros}, {}, {.steps = gw::constant(g, gw::Tensor::scalar(longest))})
          .stacked[0];
  const gw::Output samples = gw::transpose(written, {1, 0});

  gw::Session session(g);
  gw::Random random(1);
  double sum = 0;
  for (int step = 1, steps = count > 2 ? std::stoi(arguments[2]) : 1000; step <= steps; ++step) {
    sum += session.run({{text, draw_lines(lines, random)}}, loss, train).item<double>();
    if (step % 100 == 0) std::cout << "step " << step << ": loss " << std::exchange(sum, 0) / 100 << '\n';
  }
  const std::vector<uint8_t> sampled = session.run(samples).to_vector<uint8_t>();
  for (auto line = sampled.begin(); line != sampled.end(); line += longest)
    std::cout << std::string(line, std::find(line, line + longest, '\n')) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
