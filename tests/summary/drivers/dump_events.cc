// dump_events FILE: prints what EventReader reads, one JSON object for each event, with bytes in hex.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gradweave/summary.h>

#include <array>

namespace gw = gradweave;

namespace {

std::string hex(std::string_view bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::string fields(const gw::Tensor& tensor) {
  const std::string bytes = tensor.dtype() == gw::DType::string
                                ? fmt::format("{}", fmt::join(tensor.values<std::string>(), ""))
                                : std::string(static_cast<const char*>(tensor.data()), tensor.byte_size());
  return fmt::format(R"("dtype": "{}", "shape": {}, "bytes": "{}")", to_string(tensor.dtype()),
                     to_string(tensor.shape()), hex(bytes));
}

std::string fields(const gw::summary::Histogram& histogram) {
  return fmt::format(
      R"("min": {}, "max": {}, "num": {}, "sum": {}, "sum_squares": {}, "bucket_limit": [{}], "bucket": [{}])",
      histogram.min, histogram.max, histogram.count, histogram.sum, histogram.sum_squares,
      fmt::join(histogram.limits, ", "), fmt::join(histogram.counts, ", "));
}

std::string fields(const gw::summary::Image& image) {
  return fmt::format(R"("height": {}, "width": {}, "colorspace": {}, "bytes": "{}")", image.height,
                     image.width, image.channels, hex(image.png));
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  constexpr std::array kinds{"other",   "file_version",  "graph_def", "meta_graph_def",
                             "summary", "session_start", "profile"};
  gw::summary::EventReader reader(arguments[1]);
  while (const auto event = reader.next()) {
    std::vector<std::string> values;
    for (const gw::summary::Value& value : event->values) {
      values.push_back(fmt::format(R"({{"tag": "{}", "plugin": "{}", {}}})", value.tag, value.plugin,
                                   std::visit([](const auto& data) { return fields(data); }, value.data)));
    }
    const bool is_graph = event->kind == gw::summary::EventKind::graph;
    fmt::print(R"({{"step": {}, "kind": "{}", "nodes": {}, "content": "{}", "values": [{}]}})"
               "\n",
               event->step, kinds.at(static_cast<size_t>(event->kind)),
               is_graph ? gw::parse_graph(event->content).node_count() : 0, hex(event->content),
               fmt::join(values, ", "));
  }
  return reader.end() == gw::summary::FileEnd::whole ? 0 : 1;
}
