#include "support/images.h"

#include <fmt/core.h>

#include "support/download.h"

namespace gradweave::apps {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view debian_fashion_mnist = "/usr/share/datasets/fashion-mnist";

bool holds_something(const fs::path& path) {
  std::error_code problem;
  return !fs::is_empty(path, problem) && !problem;
}

ImageSet read_from(const Flags& flags, const fs::path& path, const ImageSetOptions& options) {
  ImageSet set = read_images(path, options);
  if (flags.world.rank() == 0) fmt::print(stderr, "Data: {}\n", path.string());
  return set;
}

ImageSet read_cached_or_download(const Flags& flags, std::string_view name, const ImageSetOptions& options) {
  if (const fs::path cache = cache_folder(name); holds_something(cache)) {
    try {
      return read_from(flags, cache, options);
    } catch (const Error& error) {
      fmt::print(stderr, "The cached copy is unusable: {}\n", error.reason());
    }
  }
  if (name == "fashion-mnist" && holds_something(debian_fashion_mnist))
    return read_from(flags, debian_fashion_mnist, options);
  return read_from(flags, fetch_data_set(name), options);
}

}  // namespace

ImageSet load_images(const Flags& flags, std::string_view name, const ImageSetOptions& options) {
  if (flags.data) return read_from(flags, *flags.data, options);
  const fs::path root = environment("GRADWEAVE_DATA");
  if (!root.empty() && holds_something(root / name)) return read_from(flags, root / name, options);
  if (!root.empty())
    fmt::print(stderr, "GRADWEAVE_DATA is set, but there is nothing in '{}'\n", (root / name).string());
  try {
    return read_cached_or_download(flags, name, options);
  } catch (const Error& error) {
    if (!holds_something(debian_fashion_mnist)) {
      throw Error(fmt::format("{}\nName the data with --data, or install the package dataset-fashion-mnist.",
                              error.reason()));
    }
    if (name != "mnist") throw;
    fmt::print(stderr,
               "MNIST is not available: {}\nUsing Fashion-MNIST instead, on which accuracies are lower.\n",
               error.reason());
  }
  return read_from(flags, debian_fashion_mnist, options);
}

ImageSet load_mnist(const Flags& flags) {
  ImageSet set = load_images(flags, "mnist", {.flatten = true, .one_hot = true});
  set.train = set.train.rows(std::min<int64_t>(5000, set.train.size() / 10), set.train.size());
  return set;
}

double mean_over(const Dataset& data, Session& session, const Output& x, const Output& y,
                 const Output& scalar, const World& world) {
  double sum = 0;
  for (const auto& [inputs, targets] :
       data.batches({.size = 100, .shuffle = false, .shard = world.shard()})) {
    if (inputs.shape()[0] == 0) continue;
    sum += session.run({{x, inputs}, {y, targets}}, scalar).item<double>() *
           static_cast<double>(inputs.shape()[0]);
  }
  return world.sum(sum) / static_cast<double>(data.size());
}

}  // namespace gradweave::apps
