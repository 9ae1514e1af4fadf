#include "feeds.h"

#include <gradweave/data/files.h>

#include <charconv>

#include "output.h"

namespace gradweave::command {
namespace {

/// NumPy makes float64 and int64 unasked, so numbers are converted where that changes only their rounding.
Tensor converted(const Tensor& value, DType dtype) {
  if (value.dtype() == dtype || value.dtype() == DType::string || dtype == DType::string ||
      size_of(dtype) == 0) {
    return value;
  }
  const Tensor result = value.cast(dtype);
  return is_floating(dtype) || dtype == DType::float16 || dtype == DType::bfloat16 ||
                 result.to_vector<double>() == value.to_vector<double>()
             ? result
             : value;
}

Feed read_feed(const Graph& graph, const NamedFile& source) {
  const Output tensor = graph.tensor(source.name);
  double number = 0;
  const char* end = source.file.data() + source.file.size();
  const auto [stop, problem] = std::from_chars(source.file.data(), end, number);
  if (problem == std::errc() && stop == end) return {tensor, number};
  return {tensor, converted(read_npy(source.file), tensor.dtype())};
}

}  // namespace

Feeds read_feeds(const Graph& graph, const std::vector<std::string>& arguments) {
  Feeds feeds;
  for (const std::string& argument : arguments) feeds.push_back(read_feed(graph, NamedFile(argument)));
  return feeds;
}

}  // namespace gradweave::command
