// What an Encoder keeps in a model's graph. Here its fields are the lines of a file.
#include <gradweave/data.h>

#include <sstream>

#include "readers.h"

namespace fuzz {
namespace {

constexpr const char* encoding_attr = "_gradweave_encoding";

gw::Dataset raw_rows() {
  const auto words = [](const std::string& first, const std::string& second) {
    return gw::Tensor::of<std::string>({2}, {first, second});
  };
  return {{"n", gw::Tensor::of<double>({2, 2}, {1, 2.5, -3, 1e9})},
          {"c", words("a rather long category", "?")},
          {"t", words("Some words, and some more", "\xC3\x89t\xC3\xA9 \xFF")},
          {"y", words("no", "yes")}};
}

Files encoder_seeds() {
  Files seeds;
  for (const gw::EncoderOptions& options : {gw::EncoderOptions{.targets = {"y"}, .texts = {"t"}},
                                            gw::EncoderOptions{.targets = {"n"}, .ignore = {"y"}}}) {
    const gw::Node input = gw::Encoder(raw_rows(), options).inputs(gw::Graph())[0].node();
    std::string& seed = seeds.emplace_back();
    for (const std::string& field : input.attrs().get<std::vector<std::string>>(encoding_attr))
      seed += field + '\n';
  }
  return seeds;
}

void read_encoder(std::string_view bytes) {
  std::vector<std::string> fields;
  std::istringstream lines{std::string(bytes)};
  for (std::string line; std::getline(lines, line);) fields.push_back(line);
  const gw::Graph graph;
  graph.add(gw::no_op(graph).op(), {}, {{encoding_attr, fields}});
  const std::optional<gw::Encoder> encoder = gw::Encoder::of(graph);
  require(encoder.has_value(), "a graph that has an encoder gives it");
  const gw::Dataset encoded = (*encoder)(raw_rows());
  const gw::Batch batch = gw::BatchStream(encoded).next_batch();
  for (size_t index = 0; const gw::Output& input : encoder->inputs(gw::Graph()))
    require(batch[index++].shape().is_compatible_with(input.shape()), "encoded rows fit the inputs");
  for (const gw::Tensor& column : batch) use(column);
}

}  // namespace

const Reader encoder_reader{"encoder", encoder_seeds, read_encoder};

}  // namespace fuzz
