#include "events/values.h"

#include <gradweave/proto/dashboards.pb.h>

#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "events/histogram.h"
#include "events/pictures.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave::summary {
namespace {

proto::Summary::Value& add_value(proto::Summary& summary, std::string_view tag) {
  if (tag.empty()) fail("a summary needs a tag");
  proto::Summary::Value& value = *summary.add_value();
  value.set_tag(valid_utf8(tag));
  return value;
}

void add_tensor(proto::Summary& summary, std::string_view tag, const Tensor& tensor, const char* plugin,
                std::string plugin_content) {
  proto::Summary::Value& value = add_value(summary, tag);
  encode_tensor(tensor, *value.mutable_tensor());
  proto::SummaryMetadata::PluginData& data = *value.mutable_metadata()->mutable_plugin_data();
  data.set_plugin_name(plugin);
  data.set_content(std::move(plugin_content));
}

/// Rows of true and false positives, true and false negatives, precision and recall.
Tensor pr_table(const std::vector<double>& scores, const std::vector<double>& labels, int thresholds) {
  // First the count in each bin, then in all bins from that one up.
  std::vector<double> positives(thresholds + 1);
  std::vector<double> negatives(thresholds + 1);
  for (size_t index = 0; index < scores.size(); ++index) {
    if (!(scores[index] >= 0 && scores[index] <= 1)) {
      fail("score {} is {}, but a PR curve needs scores from 0 to 1", index, scores[index]);
    }
    const auto bin =
        static_cast<size_t>(static_cast<float>(scores[index]) * static_cast<float>(thresholds - 1));
    ++(labels[index] != 0 ? positives : negatives)[bin];
  }
  for (int bin = thresholds - 1; bin >= 0; --bin) {
    positives[bin] += positives[bin + 1];
    negatives[bin] += negatives[bin + 1];
  }

  constexpr double least_divisor = 1e-7;
  Tensor table(DType::float32, {6, thresholds});
  for (int bin = 0; bin < thresholds; ++bin) {
    const double hits = positives[bin];
    const double false_alarms = negatives[bin];
    int row = 0;
    for (const double entry : {hits, false_alarms, negatives[0] - false_alarms, positives[0] - hits,
                               hits / std::max(hits + false_alarms, least_divisor),
                               hits / std::max(positives[0], least_divisor)}) {
      table.values<float>()[row++ * thresholds + bin] = static_cast<float>(entry);
    }
  }
  return table;
}

void encode_hparam(const HParam& hparam, proto::HParamsPluginData::Value& value) {
  if (const auto* flag = std::get_if<bool>(&hparam.value)) {
    value.set_bool_value(*flag);
  } else if (const auto* text = std::get_if<std::string>(&hparam.value)) {
    value.set_string_value(valid_utf8(*text));
  } else if (const double number = std::get<double>(hparam.value); std::isfinite(number)) {
    value.set_number_value(number);
  } else {
    // The dashboard is served as JSON, which has no such numbers.
    value.set_string_value(fmt::format("{}", number));
  }
}

}  // namespace

void add_scalar(proto::Summary& summary, std::string_view tag, double value) {
  add_value(summary, tag).set_simple_value(static_cast<float>(value));
}

std::string add_histogram(proto::Summary& summary, std::string_view tag, const Tensor& values) {
  const Histogram histogram = make_histogram(values);
  proto::HistogramProto& message = *add_value(summary, tag).mutable_histo();
  message.set_min(histogram.min);
  message.set_max(histogram.max);
  message.set_num(histogram.count);
  message.set_sum(histogram.sum);
  message.set_sum_squares(histogram.sum_squares);
  message.mutable_bucket_limit()->Add(histogram.limits.begin(), histogram.limits.end());
  message.mutable_bucket()->Add(histogram.counts.begin(), histogram.counts.end());

  const int64_t left_out = values.size() - static_cast<int64_t>(histogram.count);
  if (left_out == 0) return {};
  return fmt::format("histogram '{}': {} of {} values are NaN or Inf, and are left out", tag, left_out,
                     values.size());
}

void add_images(proto::Summary& summary, std::string_view tag, const Tensor& images, int64_t max_images) {
  check_images(images.dtype(), images.shape());
  if (max_images < 1) fail("max_images must be at least 1, not {}", max_images);
  for (int64_t index = 0; index < std::min(max_images, images.shape()[0]); ++index) {
    const Tensor pixels = to_pixels(images, index);
    const std::string own_tag =
        fmt::format("{}/image{}", tag, max_images == 1 ? "" : fmt::format("/{}", index));
    proto::Summary::Image& image = *add_value(summary, own_tag).mutable_image();
    image.set_height(static_cast<int>(pixels.shape()[0]));
    image.set_width(static_cast<int>(pixels.shape()[1]));
    image.set_colorspace(static_cast<int>(pixels.shape()[2]));
    image.set_encoded_image_string(encode_png(pixels));
  }
}

void add_markdown(proto::Summary& summary, std::string_view tag, std::string_view markdown) {
  add_tensor(summary, tag, Tensor::scalar(valid_utf8(markdown)), "text", "");
}

void add_keras_model(proto::Summary& summary, std::string_view tag, const std::string& json) {
  add_tensor(summary, tag, Tensor::scalar(json), "graph_keras_model", "1");
}

std::string as_code_block(std::string_view text) {
  size_t fence_length = 3;
  for (size_t run = 0; const char letter : text) {
    run = letter == '`' ? run + 1 : 0;
    fence_length = std::max(fence_length, run + 1);
  }
  return fmt::format("{0}\n{1}\n{0}", std::string(fence_length, '`'), text);
}

void add_pr_curve(proto::Summary& summary, std::string_view tag, const Tensor& scores, const Tensor& labels,
                  int thresholds) {
  constexpr int most_thresholds = 100'000;
  if (thresholds < 2 || thresholds > most_thresholds) {
    fail("a PR curve has 2 to {} thresholds, not {}", most_thresholds, thresholds);
  }
  if (scores.shape() != labels.shape()) {
    fail("PR curve '{}': the scores are {}, but the labels are {}", tag, scores.shape(), labels.shape());
  }
  proto::PrCurvePluginData data;
  data.set_num_thresholds(thresholds);
  add_tensor(summary, tag, pr_table(scores.to_vector<double>(), labels.to_vector<double>(), thresholds),
             "pr_curves", to_binary(data));
}

void add_hparams(proto::Summary& summary, const HParams& values, double start_time) {
  proto::HParamsPluginData data;
  data.mutable_session_start_info()->set_start_time_secs(start_time);
  for (const auto& [name, value] : values) {
    proto::HParamsPluginData::Entry& entry = *data.mutable_session_start_info()->add_hparams();
    entry.set_key(valid_utf8(name));
    encode_hparam(value, *entry.mutable_value());
  }
  add_tensor(summary, "_hparams_/session_start_info", Tensor::scalar(0.F), "hparams", to_binary(data));
}

}  // namespace gradweave::summary
