#include "support/log_folder.h"

#include <fmt/core.h>
#include <gradweave/core.h>
#include <gradweave/summary.h>

#include <ctime>

namespace gradweave::apps {
namespace {

namespace fs = std::filesystem;

/// False if it exists already.
bool create_folder(const fs::path& folder) {
  std::error_code problem;
  const bool created = fs::create_directories(folder, problem);
  if (problem)
    throw Error(fmt::format("cannot create the folder '{}': {}", folder.string(), problem.message()));
  return created;
}

fs::path create_new_folder(const std::string& program) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", std::localtime(&now));
  const std::string first = fmt::format("runs/{}-{}", program, stamp.data());
  fs::path folder = first;
  for (int number = 2; !create_folder(folder); ++number) folder = fmt::format("{}-{}", first, number);
  return folder;
}

}  // namespace

fs::path open_log_folder(const Flags& flags) {
  if (flags.world.rank() != 0) return flags.logdir.value_or("runs");
  fs::path folder = flags.logdir ? *flags.logdir : create_new_folder(flags.program);
  create_folder(folder);
  if (!flags.resume && !find_checkpoints(folder).empty()) {
    throw Error(fmt::format(
        "'{}' holds an earlier run; add --resume to go on with it, or name another folder", folder.string()));
  }
  fmt::print(stderr, "To watch this run: tensorboard --logdir {}\n", shell_word(folder));
  return folder;
}

std::string shell_word(const fs::path& path) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(path.native(), is_plain)) return path.string();
  std::string quoted = "'";
  for (const char letter : path.native()) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace gradweave::apps
