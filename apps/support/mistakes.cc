#include "support/mistakes.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/text.h"

namespace gradweave::apps {
namespace {

constexpr int64_t sheet_side = 5;
/// A larger matrix is of no use as a table, and slow to show.
constexpr int64_t most_classes_in_table = 50;

struct Guess {
  int64_t row;
  int64_t truth;
  int64_t chosen;
  float confidence;
  float chance_of_truth;
};

/// An RGB picture of cells, with white lines around them.
class Grid {
 public:
  Grid(int64_t rows, int64_t columns, int64_t cell_height, int64_t cell_width, int64_t line)
      : height_(cell_height),
        width_(cell_width),
        line_(line),
        pixels_(DType::uint8, {1, rows * (height_ + line) + line, columns * (width_ + line) + line, 3}) {
    std::ranges::fill(pixels_.values<uint8_t>(), 255);
  }

  /// `shade(y, x, channel)` is from 0 to 1.
  void paint(int64_t row, int64_t column, const std::function<double(int64_t, int64_t, int)>& shade) {
    for (int64_t y = 0; y < height_; ++y) {
      const int64_t top = row * (height_ + line_) + line_, left = column * (width_ + line_) + line_;
      uint8_t* into = &pixels_.values<uint8_t>()[((top + y) * pixels_.shape()[2] + left) * 3];
      for (int64_t value = 0; value < 3 * width_; ++value)
        into[value] =
            static_cast<uint8_t>(std::lround(255 * shade(y, value / 3, static_cast<int>(value % 3))));
    }
  }

  const Tensor& pixels() const { return pixels_; }

 private:
  int64_t height_, width_, line_;
  Tensor pixels_;
};

/// For a cell of a Markdown table, where it shows letter for letter.
std::string literally(const std::string& text) {
  std::string shown;
  for (const char letter : valid_utf8(text)) {
    const bool is_markup = std::string_view("\\`*_[]<>|&\r\n").find(letter) != std::string_view::npos;
    shown += is_markup ? fmt::format("&#{};", +letter) : std::string(1, letter);
  }
  return shown;
}

void log_confusion(summary::Writer& writer, const std::vector<std::string>& names,
                   const std::vector<Guess>& guesses, int64_t step) {
  const int64_t classes = std::ssize(names), cell = std::max<int64_t>(400 / classes, 1);
  std::vector counts(classes, std::vector<int64_t>(classes));
  for (const Guess& guess : guesses) ++counts[guess.truth][guess.chosen];

  Grid grid(classes, classes, cell, cell, cell >= 8 ? 1 : 0);
  std::string head = "| true ↓ guess → |", rule = "|---|", body;
  for (int64_t truth = 0; truth < classes; ++truth) {
    const double total = std::max(std::accumulate(counts[truth].begin(), counts[truth].end(), 0.0), 1.0);
    head += fmt::format(" {} |", literally(names[truth]));
    rule += "--:|";
    body += fmt::format("\n| **{}** |", literally(names[truth]));
    for (int64_t chosen = 0; chosen < classes; ++chosen) {
      // Hits are blue and mistakes red. The root lets rare ones show.
      const std::array full = chosen == truth ? std::array{0.05, 0.25, 0.6} : std::array{0.8, 0.1, 0.05};
      const double share = std::sqrt(static_cast<double>(counts[truth][chosen]) / total);
      grid.paint(truth, chosen,
                 [&](int64_t, int64_t, int channel) { return std::lerp(0.96, full[channel], share); });
      body += fmt::format(" {} |", counts[truth][chosen]);
    }
  }
  writer.image("confusion_matrix", grid.pixels(), step);
  if (classes <= most_classes_in_table)
    writer.markdown("confusion_matrix/counts", head + '\n' + rule + body, step);
}

void log_worst(summary::Writer& writer, const PictureSet& set, std::vector<Guess> guesses, int64_t step) {
  std::erase_if(guesses, [](const Guess& guess) { return guess.chosen == guess.truth; });
  if (guesses.empty()) return writer.markdown("worst_mistakes/files", "There is no mistake.", step);
  std::ranges::stable_sort(guesses, {}, &Guess::chance_of_truth);
  const int64_t count = std::min(std::ssize(guesses), sheet_side * sheet_side), width = set.image_shape[1];

  Grid grid((count - 1) / sheet_side + 1, sheet_side, set.image_shape[0], width, 2);
  std::string table =
      "| row, column | file | true class | taken for | with probability |\n|---|---|---|---|--:|";
  Random unused(0);
  for (int64_t place = 0; place < count; ++place) {
    const Guess& guess = guesses[place];
    const std::vector<float> image = set.data.read({&guess.row, 1}, unused)[0].to_vector<float>();
    grid.paint(place / sheet_side, place % sheet_side,
               [&](int64_t y, int64_t x, int channel) { return image[(y * width + x) * 3 + channel]; });
    table +=
        fmt::format("\n| {}, {} | {} | {} | {} | {:.3f} |", place / sheet_side + 1, place % sheet_side + 1,
                    literally(set.files[guess.row].string()), literally(set.classes[guess.truth]),
                    literally(set.classes[guess.chosen]), guess.confidence);
  }
  writer.image("worst_mistakes", grid.pixels(), step);
  writer.markdown("worst_mistakes/files", table, step);
}

}  // namespace

void log_mistakes(summary::Writer writer, const PictureSet& set, const std::vector<int64_t>& rows,
                  const Tensor& probabilities, int64_t step) {
  const size_t classes = set.classes.size();
  std::vector<Guess> guesses;
  Random unused(0);
  for (const int64_t row : rows) {
    const std::span<const float> chances =
        probabilities.values<float>().subspan(guesses.size() * classes, classes);
    const auto truth = set.data.read({&row, 1}, unused)[1].item<int64_t>();
    const auto best = std::ranges::max_element(chances);
    guesses.push_back({row, truth, best - chances.begin(), *best, chances[truth]});
  }
  log_confusion(writer, set.classes, guesses, step);
  log_worst(writer, set, std::move(guesses), step);
  writer.flush();
}

}  // namespace gradweave::apps
