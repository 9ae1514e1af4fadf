// What each dashboard wants in a Summary. The ops and the writer share these.
#pragma once

#include <gradweave/proto/event.pb.h>
#include <gradweave/summary/writer.h>

namespace gradweave::summary {

void add_scalar(proto::Summary& summary, std::string_view tag, double value);
/// Returns a warning if it left values out, and else "".
[[nodiscard]] std::string add_histogram(proto::Summary& summary, std::string_view tag, const Tensor& values);
void add_images(proto::Summary& summary, std::string_view tag, const Tensor& images, int64_t max_images);
void add_markdown(proto::Summary& summary, std::string_view tag, std::string_view markdown);
void add_keras_model(proto::Summary& summary, std::string_view tag, const std::string& json);
void add_pr_curve(proto::Summary& summary, std::string_view tag, const Tensor& scores, const Tensor& labels,
                  int thresholds);
void add_hparams(proto::Summary& summary, const HParams& values, double start_time);

/// Markdown that shows `text` as it is.
std::string as_code_block(std::string_view text);

}  // namespace gradweave::summary
