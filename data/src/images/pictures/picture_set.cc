// The data source that decodes files as their rows are asked for.
#include <gradweave/core/session.h>

#include <atomic>
#include <future>
#include <mutex>

#include "core/fail.h"
#include "images/pictures/fitting.h"
#include "images/pictures/listing.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

struct FittedRow {
  Raster image;
  Raster mask;
};

/// Calls `task` for each index, and gives the messages of its errors by index.
std::map<size_t, std::string> try_each(size_t count, int threads, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::map<size_t, std::string> problems;
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < count;) {
      try {
        task(index);
      } catch (const Error& error) {
        const std::lock_guard lock(mutex);
        problems[index] = error.reason();
      }
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min<size_t>(threads, count))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  return problems;
}

class PictureSource : public DataSource {
 public:
  PictureSource(std::vector<PictureFiles> rows, const PictureOptions& options)
      : rows_(std::move(rows)),
        options_(options),
        has_masks_(!rows_[0].mask.empty()),
        threads_(options.threads > 0 ? options.threads : Session(Graph()).threads()),
        kept_(rows_.size()),
        room_(options.cache_bytes) {
    if (options.skip_broken) drop_broken_rows();
    const Raster first = load_or_advise(0)->image;
    image_shape_ = {first.height, first.width, options.channels};
  }

  int64_t size() const override { return std::ssize(rows_); }
  std::vector<std::string> names() const override { return {"images", has_masks_ ? "masks" : "labels"}; }
  int default_prefetch() const override { return 2; }
  const std::vector<PictureFiles>& rows() const { return rows_; }
  const Shape& image_shape() const { return image_shape_; }

  Batch read(std::span<const int64_t> rows, Random&) const override {
    const int64_t height = image_shape_[0], width = image_shape_[1];
    Tensor images = Tensor::uninitialized(DType::float32, {rows.size(), height, width, options_.channels});
    Tensor targets = Tensor::uninitialized(
        DType::int32, has_masks_ ? Shape{rows.size(), height, width} : Shape{rows.size()});
    const auto write_row = [&](size_t place) {
      const PictureFiles& files = rows_[rows[place]];
      const std::shared_ptr<const FittedRow> row = load_or_advise(rows[place]);
      if (row->image.height != height || row->image.width != width) {
        fail("'{}' has {} x {} pixels, but '{}' has {} x {}; give a height and a width to resize all to",
             files.picture, row->image.height, row->image.width, rows_[0].picture, height, width);
      }
      write_reals(row->image, options_.channels, &images.values<float>()[place * image_shape_.size()]);
      if (!has_masks_) {
        targets.values<int32_t>()[place] = files.label;
        return;
      }
      try {
        write_classes(row->mask, options_.mask_values, &targets.values<int32_t>()[place * height * width]);
      } catch (const Error& error) {
        fail("the mask '{}': {}", files.mask, error.reason());
      }
    };
    // Rows that are in memory are not worth starting a thread for.
    const auto missing = std::ranges::count_if(rows, [&](int64_t row) { return !kept(row); });
    const auto problems =
        try_each(rows.size(), static_cast<int>(std::min<int64_t>(threads_, missing)), write_row);
    if (!problems.empty()) throw Error(problems.begin()->second);
    return {images, targets};
  }

 private:
  std::shared_ptr<const FittedRow> kept(int64_t row) const {
    const std::lock_guard lock(mutex_);
    return kept_[row];
  }

  FittedRow decode_row(const PictureFiles& files) const {
    const Decoded picture = decode_picture(files.picture, PictureUse::image, options_);
    if (!has_masks_) return {fit_image(picture, options_)};
    const Decoded mask = decode_picture(files.mask, PictureUse::mask, options_);
    const auto [height, width] = picture.upright_size();
    if (const auto [rows, columns] = mask.upright_size(); rows != height || columns != width) {
      fail("the mask '{}' has {} x {} pixels, but '{}' has {} x {}{}", files.mask, rows, columns,
           files.picture, height, width,
           picture.is_sideways() ? " once it is turned as its EXIF data says" : "");
    }
    return {fit_image(picture, options_), fit_mask(mask, options_)};
  }

  /// The first rows to come are kept for good: each epoch reads every row, so all are worth the same.
  std::shared_ptr<const FittedRow> load(int64_t row) const {
    if (auto found = kept(row)) return found;
    auto fitted = std::make_shared<const FittedRow>(decode_row(rows_[row]));
    constexpr int64_t bookkeeping = 512;
    const int64_t bytes =
        fitted->image.bytes.size() + (has_masks_ ? fitted->mask.bytes.size() : 0) + bookkeeping;
    const std::lock_guard lock(mutex_);
    if (!kept_[row] && bytes <= room_) {
      kept_[row] = fitted;
      room_ -= bytes;
    }
    return fitted;
  }

  std::shared_ptr<const FittedRow> load_or_advise(int64_t row) const {
    try {
      return load(row);
    } catch (const Error& error) {
      if (options_.skip_broken) throw;
      fail("{} (skip_broken leaves such files out)", error.reason());
    }
  }

  void drop_broken_rows() {
    const auto problems =
        try_each(rows_.size(), threads_, [&](size_t row) { load(static_cast<int64_t>(row)); });
    if (problems.size() == rows_.size())
      fail("none of the {} pictures can be read. The first: {}", rows_.size(), problems.begin()->second);
    for (const auto& [row, problem] : problems) warn("leaving a picture out: " + problem);
    const auto drop_from = [&](auto& list) {
      std::decay_t<decltype(list)> good;
      for (size_t row = 0; row < list.size(); ++row) {
        if (!problems.contains(row)) good.push_back(std::move(list[row]));
      }
      list = std::move(good);
    };
    drop_from(rows_);
    drop_from(kept_);
  }

  std::vector<PictureFiles> rows_;
  PictureOptions options_;
  bool has_masks_;
  int threads_;
  Shape image_shape_;

  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const FittedRow>> kept_;
  mutable int64_t room_;
};

PictureSet to_picture_set(PictureListing listing, const PictureOptions& options) {
  const auto source = std::make_shared<PictureSource>(std::move(listing.rows), options);
  PictureSet set{Dataset(source), source->image_shape(), std::move(listing.classes)};
  for (const PictureFiles& row : source->rows()) set.files.emplace_back(row.picture);
  return set;
}

}  // namespace

PictureSet read_picture_folder(const fs::path& folder, const PictureOptions& options) {
  check_picture_options(options);
  return to_picture_set(list_classes(folder, options), options);
}

PictureSet read_pictures_with_masks(const fs::path& pictures, const fs::path& masks,
                                    const PictureOptions& options) {
  check_picture_options(options);
  return to_picture_set(list_pairs(pictures, masks, options), options);
}

}  // namespace gradweave
