#include <gradweave/data/progress_bar.h>

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/session_access.h"
#include "fit/calibration.h"
#include "fit/fit_state.h"
#include "fit/optimizer_state.h"
#include "model/bad_row.h"
#include "model/model_state.h"
#include "optim/training_run.h"
#include "optimizers/schedule_marks.h"

namespace gradweave {
namespace {

constexpr std::string_view validation_prefix = "val_";

struct Monitor {
  std::string name;
  bool higher_is_better;

  /// The first of the best epochs, or -1.
  int64_t best = -1;
  int64_t epochs_seen = 0;

  void follow(const std::vector<Scores>& epochs) {
    while (epochs_seen < std::ssize(epochs)) {
      const int64_t epoch = epochs_seen++;
      if (!epochs[epoch].contains(name) || std::isnan(epochs[epoch].at(name))) continue;
      const double gain = best < 0 ? 0 : epochs[epoch].at(name) - epochs[best].at(name);
      if (best < 0 || (higher_is_better ? gain > 0 : gain < 0)) best = epoch;
    }
  }
};

Monitor choose_monitor(const detail::CompiledModel& model, const FitOptions& options) {
  const std::string name = !options.monitor.empty() ? options.monitor
                           : options.validation     ? "val_loss"
                                                    : "loss";
  const bool validates = options.validation && name.starts_with(validation_prefix);
  const auto found = std::ranges::find(model.names, name.substr(validates ? validation_prefix.size() : 0));
  if (found == model.names.end()) {
    fail(
        "cannot monitor '{}': the scores are 'loss' and the metrics, and with validation data those after "
        "'val_'",
        name);
  }
  return {name, model.higher_is_better[found - model.names.begin()]};
}

void check(const FitOptions& options) {
  for (const auto& [name, count] : {std::pair{"epochs", options.epochs},
                                    {"steps", options.steps},
                                    {"patience", options.patience},
                                    {"checkpoint_every", options.checkpoint_every}}) {
    if (count < 0) fail("fit(): '{}' cannot be {}", name, count);
  }
  if (options.checkpoint_every > 0 && options.logdir.empty())
    fail("fit(): 'checkpoint_every' needs a 'logdir'");
}

void about_validation(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    fail("validation: {}", error.what());
  }
}

bool is_finite(const Tensor& values) {
  const auto all_finite = [](auto numbers) {
    return std::ranges::all_of(numbers, [](auto number) { return std::isfinite(number); });
  };
  return values.dtype() == DType::float32 ? all_finite(values.values<float>())
                                          : all_finite(values.values<double>());
}

/// One call of `fit`.
class Fit {
 public:
  Fit(detail::ModelState& model, const Dataset& data, const FitOptions& options)
      : model_(model),
        compiled_(model.compiled_for("fit")),
        data_(data),
        options_(options),
        is_verbose_(options.verbose && compiled_.world.rank() == 0),
        monitor_(choose_monitor(compiled_, options)),
        feed_(model.feeder(data, &compiled_)),
        run_(model.session,
             {.folder = options.logdir,
              .world = compiled_.world,
              .checkpoint_every = options.checkpoint_every,
              .saver = {.pairing = [this](const Checkpoint& checkpoint) { return pair_with(checkpoint); }},
              .verbose = options.verbose}) {
    // Bad validation data should not show only after a whole epoch.
    if (options.validation) {
      Feeder feed = model.feeder(*options.validation, &compiled_);
      about_validation([&] { feed(BatchStream(feed.data(), {.size = 1, .shuffle = false}).next_batch()); });
    }
    // A second training of the model gets another order than the first.
    state_.place.seed = mix_hash(model.graph.seed(), model.session.value(model.step).item<int64_t>());
    state_.totals.resize(compiled_.names.size());
    const uint64_t fingerprint = state_.fingerprint = mix_hash(compiled_.fingerprint, data.size());
    state_.restore(run_.start(state_.to_progress()));
    monitor_.follow(state_.epochs);
    if (state_.step > 0 && run_.writes()) report_on_resuming(state_.fingerprint == fingerprint);
    state_.fingerprint = fingerprint;
    if (run_.writes()) open_writers();
    if (!state_.epochs.empty()) status_.scores = state_.epochs.back();
  }

  History run() {
    BatchStream batches(feed_.data(), batching());
    state_.place = batches.place();
    while (!has_ended()) run_epoch(batches);
    if (options_.keep_best && !state_.best_weights.empty()) {
      for (const auto& [key, values] : state_.best_weights)
        model_.session.set_value(model_.graph.variable(key), values);
    } else if (state_.place.offset != 0) {
      // After the last save, so that a resumed training does not differ from an unbroken one.
      calibrate();
    }
    check_variables();
    return {state_.epochs, monitor_.best};
  }

 private:
  BatchOptions batching() const {
    return {.size = options_.batch_size,
            .shuffle = options_.shuffle,
            .prefetch = options_.prefetch,
            .from = state_.place,
            .shard = compiled_.world.shard()};
  }

  RestoreOptions pair_with(const Checkpoint& checkpoint) const {
    constexpr std::string_view totals = "gradweave/tensors/totals";
    const int64_t scores =
        checkpoint.contains(totals) ? checkpoint.read(totals).size() : std::ssize(compiled_.names);
    if (scores != std::ssize(compiled_.names)) {
      fail(
          "'{}' holds a training with {} metrics, but the model has {}. To train on from its weights, call "
          "load_weights on it and give fit a new logdir",
          options_.logdir.string(), scores - 1, compiled_.names.size() - 1);
    }
    return pair_slots(model_.graph, compiled_.slots, model_.all_slots, checkpoint);
  }

  void report_on_resuming(bool is_same_training) {
    if (options_.keep_best && state_.best_weights.empty() && !state_.epochs.empty()) {
      model_.warn_once(
          fmt::format("'{}' was trained without 'keep_best', so the weights of its best epoch are gone; only "
                      "a better epoch will be kept",
                      options_.logdir.string()));
    }
    if (!has_ended()) return;
    const std::string message = fmt::format(
        "'{}' holds {} training that has ended after {} epochs, so fit has loaded its weights and trains "
        "nothing. Raise 'epochs', "
        "'steps' or 'patience' to go on with it, or give fit a new logdir",
        options_.logdir.string(), is_same_training ? "a" : "another", state_.epochs.size());
    if (!is_same_training) {
      model_.warn_once(message);
    } else if (is_verbose_) {
      fmt::print(stderr, "{}\n", message);
    }
  }

  void open_writers() {
    summary::Writer train = run_.open_writer("train");
    train.graph(model_.graph);
    if (options_.validation) run_.open_writer("validation");
    // TensorBoard's table takes its metrics from the run with the hyperparameters, and from those below it.
    if (!options_.hparams.empty())
      (options_.validation ? run_.open_writer() : train).hparams(options_.hparams);
  }

  /// Warns of a rate of 0, and of a schedule that was all but over when the model was compiled with it.
  void check_schedules() {
    for (const Output& schedule : compiled_.schedules) {
      const Attrs& marks = schedule.node().attrs();
      const double first = marks.get<double>(first_rate_attr), last = marks.get<double>(final_rate_attr);
      const auto rate = model_.session.run(schedule).item<double>();
      const bool begins_late = state_.step == 0 && compiled_.first_step > 0 &&
                               model_.session.value(model_.step).item<int64_t>() == compiled_.first_step;
      if (first <= last || compiled_.world.rank() != 0 ||
          (rate != 0 && !(begins_late && rate - last < (first - last) / 100)))
        continue;
      model_.warn_once(
          fmt::format("the schedule '{}' has run its course, so the model learns little or nothing at this "
                      "learning rate. Give it more steps, or "
                      "begin one anew on model.steps_from_now() in place of global_step()",
                      schedule.node().name()));
    }
  }

  /// The step's own checks miss what only an optimizer's rule makes, as with a rate that is NaN.
  void check_variables() {
    read_session(model_.session, compiled_.written,
                 [&](std::span<const Tensor> values, const RandomCounters&) {
                   for (size_t index = 0; index < values.size(); ++index) {
                     if (is_finite(values[index])) continue;
                     fail(
                         "'{}' is not finite after step {}; look at its initial value, and at the "
                         "optimizer's learning rate and epsilon",
                         compiled_.written[index].key(), state_.step);
                   }
                 });
  }

  void calibrate() { calibrate_statistics(model_, compiled_, feed_, options_.batch_size, state_.step); }

  void save() {
    check_variables();
    Progress progress = state_.to_progress();
    note_live_slots(compiled_.slots, progress);
    run_.save(progress);
  }

  bool has_ended() const {
    const bool is_out_of_patience =
        options_.patience > 0 && std::ssize(state_.epochs) - 1 - monitor_.best >= options_.patience;
    return is_interrupted() || is_out_of_patience || state_.place.epoch >= options_.epochs;
  }

  bool is_interrupted() const {
    return status_.stop || (options_.steps > 0 && state_.step >= options_.steps);
  }

  void run_epoch(BatchStream& batches) {
    status_.epoch = state_.place.epoch + 1;
    check_schedules();
    const auto batches_done = [&] { return ceil_div(state_.place.offset, options_.batch_size); };
    ProgressBar bar(epoch_label(), batches.batches_per_epoch(), {.done = batches_done()});
    for (bool goes_on = true; goes_on;) {
      run_step(batches);
      const bool ends_epoch = state_.place.offset == 0;
      if (ends_epoch) {
        bar.clear();
        finish_epoch();
      } else if (is_verbose_ && bar.is_due()) {
        bar.show(batches_done(), describe(to_scores(state_.place.offset)));
      }
      goes_on = !ends_epoch && !is_interrupted();
      if (run_.writes() && (run_.is_checkpoint_due(state_.step) || !goes_on)) save();
    }
  }

  void run_step(BatchStream& batches) {
    const int64_t rows = std::min(options_.batch_size, data_.size() - state_.place.offset);
    std::vector<Tensor> totals;
    try {
      totals = model_.session.run(feed_(batches.next_batch()), compiled_.training_totals, compiled_.train,
                                  RunOptions{options_.profile});
    } catch (const Error& error) {
      check_variables();
      const std::string reason =
          explain_by_row(model_.session, feed_, batching(), compiled_.inference_totals[0], error.what());
      fail("epoch {}, step {}: {}", status_.epoch, state_.step + 1, reason.empty() ? error.what() : reason);
    }
    for (size_t index = 0; index < totals.size(); ++index)
      state_.totals[index] += totals[index].item<double>();
    state_.place = batches.place();
    status_.step = ++state_.step;
    status_.loss = totals[0].item<double>() / static_cast<double>(rows);
    call_back(options_.on_step);
  }

  /// If a callback stops one rank, it stops all.
  void call_back(const std::function<void(FitStatus&)>& callback) {
    if (callback) callback(status_);
    status_.stop = compiled_.world.sum(status_.stop) > 0;
  }

  void finish_epoch() {
    status_.scores = to_scores(data_.size());
    std::ranges::fill(state_.totals, 0);
    log(0, status_.scores);
    calibrate();
    if (options_.validation) {
      Scores scores;
      about_validation([&] { scores = model_.evaluate(*options_.validation, options_.batch_size); });
      log(1, scores);
      for (const auto& [name, value] : scores) status_.scores[std::string(validation_prefix) + name] = value;
    }
    state_.epochs.push_back(status_.scores);
    monitor_.follow(state_.epochs);
    if (monitor_.best + 1 == std::ssize(state_.epochs)) note_best_weights();
    if (is_verbose_) fmt::print(stderr, "{}: {}\n", epoch_label(), describe(status_.scores));
    call_back(options_.on_epoch);
  }

  void note_best_weights() {
    state_.best_weights.clear();
    if (!options_.keep_best) return;
    for (const Variable& variable : model_.weights())
      state_.best_weights[variable.key()] = model_.session.value(variable);
  }

  void log(size_t writer, const Scores& scores) {
    if (!run_.writes()) return;
    for (const auto& [name, value] : scores) run_.writers()[writer].scalar(name, value, state_.step);
  }

  Scores to_scores(int64_t rows) const { return detail::to_scores(compiled_.names, state_.totals, rows); }

  std::string epoch_label() const {
    return options_.epochs == INT64_MAX ? fmt::format("Epoch {}", status_.epoch)
                                        : fmt::format("Epoch {}/{}", status_.epoch, options_.epochs);
  }

  std::string describe(const Scores& scores) const {
    std::string text;
    for (const std::string_view prefix : {std::string_view(), validation_prefix}) {
      for (const std::string& name : compiled_.names) {
        const auto score = scores.find(std::string(prefix) + name);
        if (score != scores.end())
          text += fmt::format("{}{} {:.4g}", text.empty() ? "" : ", ", score->first, score->second);
      }
    }
    return text;
  }

  detail::ModelState& model_;
  /// A copy, since a callback may compile the model again.
  const detail::CompiledModel compiled_;
  const Dataset& data_;
  const FitOptions& options_;
  const bool is_verbose_;
  Monitor monitor_;
  Feeder feed_;
  /// Its first writers are for training and for validation.
  TrainingRun run_;
  FitState state_;
  FitStatus status_;
};

}  // namespace

History Model::fit(const Dataset& data, const FitOptions& options) {
  check(options);
  return Fit(*state_, data, options).run();
}

}  // namespace gradweave
