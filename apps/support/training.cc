#include "support/training.h"

#include <fmt/core.h>

#include <cmath>

#include "support/log_folder.h"

namespace gradweave::apps {

Training::Training(const Flags& flags, const Session& session, const Dataset& data, TrainingOptions options)
    : flags_(flags),
      options_(options),
      graph_(session.graph()),
      folder_(open_log_folder(flags)),
      run_(session, {.folder = folder_,
                     .world = flags.world,
                     .resume = flags.resume,
                     .checkpoint_every = flags.checkpoint_every,
                     .saver = {.keep = options.keep_epochs ? 0 : SaverOptions{}.keep}}),
      progress_(run_.start()),
      batches_(data, {.size = flags.batch_size,
                      .shuffle = flags.shuffle,
                      .from = DataPlace::from_numbers(progress_.numbers).value_or(DataPlace{flags.seed}),
                      .shard = flags.world.shard()}),
      first_step_(progress_.step + 1),
      last_step_(last_step()),
      bar_("Training", last_step_, {.done = progress_.step}) {
  if (const auto saved = progress_.tensors.find("costs"); saved != progress_.tensors.end()) {
    std::ranges::copy(saved->second.reshape({costs_.size()}).to_vector<double>(), costs_.begin());
  }
  const std::map<std::string, int64_t> settings{{"seed", flags.seed},
                                                {"batch_size", flags.batch_size},
                                                {"shuffle", flags.shuffle},
                                                {"rows", data.size()}};
  for (const auto& [name, value] : settings) {
    int64_t& saved = progress_.numbers.try_emplace(name, value).first->second;
    if (saved != value && reports()) {
      warn(fmt::format("the checkpoint was made with {} {}, not {}, so this run takes another course", name,
                       saved, value));
    }
    saved = value;
  }
}

int64_t Training::last_step() const {
  if (flags_.epochs == 0) return flags_.steps;
  const DataPlace place = batches_.place();
  const int64_t epochs_left =
      std::min(flags_.epochs - place.epoch, INT64_MAX / 2 / batches_.batches_per_epoch());
  const int64_t last =
      progress_.step + epochs_left * batches_.batches_per_epoch() - place.offset / flags_.batch_size;
  return flags_.steps == 0 ? last : std::min(last, flags_.steps);
}

summary::Writer Training::open_writer(const std::filesystem::path& subfolder) {
  summary::Writer writer = run_.open_writer(subfolder);
  if (run_.writers().size() == 1) {
    writer.graph(graph_);
    writer.hparams(hparams(flags_));
  }
  return writer;
}

void Training::add_cost(const Tensor& cost) {
  const auto value = cost.item<double>();
  if (!std::isfinite(value)) {
    throw Error(fmt::format("the cost is {} in step {}; try a lower --learning-rate", value, step()));
  }
  costs_ = {costs_[0] + value, costs_[1] + 1};
}

void Training::show_progress() {
  if (ends_epoch()) {
    bar_.clear();
    print_epoch(batches_.place().epoch, costs_[0] / costs_[1]);
  } else if (bar_.is_due()) {
    bar_.show(step(), fmt::format("cost {:.4f}", costs_[0] / costs_[1]));
  }
}

void Training::wrap_up_step() {
  if (reports()) show_progress();
  if (ends_epoch()) costs_ = {};

  const bool is_stopped = stop_signal_->has_arrived();
  const bool is_due = run_.is_checkpoint_due(step());
  if (reports() && (is_stopped || is_due || is_last_step() || (options_.keep_epochs && ends_epoch()))) {
    for (const auto& [name, value] : batches_.place().to_numbers()) progress_.numbers[name] = value;
    progress_.tensors["costs"] = Tensor::of<double>({2}, {costs_[0], costs_[1]});
    run_.save(progress_);
  }
  if (is_stopped) {
    bar_.clear();
    stop_signal_->leave_if_arrived(folder_);
  }
}

bool Training::next_step() {
  if (!stop_signal_) return false;
  if (step() >= first_step_) wrap_up_step();
  if (step() < last_step_) {
    batch_ = batches_.next_batch();
    ++progress_.step;
    return true;
  }
  stop_signal_.reset();
  bar_.clear();
  if (flags_.profile && reports()) fmt::print(stderr, "{}", profile_.table());
  return false;
}

void Training::report_accuracy(double accuracy) {
  // A run that was resumed at its end has logged this step already.
  if (step() >= first_step_) run_.writers().at(0).scalar("test_accuracy", accuracy, step());
  for (summary::Writer& writer : run_.writers()) writer.flush();
  print_accuracy(accuracy);
}

void print_epoch(int64_t epoch, double cost) { fmt::print("Epoch: {:04} cost= {:.9f}\n", epoch, cost); }
void print_accuracy(double accuracy) { fmt::print("Accuracy: {:.4f}\n", accuracy); }

}  // namespace gradweave::apps
