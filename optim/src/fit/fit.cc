#include <gradweave/data/progress_bar.h>

#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/non_finite.h"
#include "core/session_access.h"
#include "fit/calibration.h"
#include "fit/fit_state.h"
#include "fit/monitor.h"
#include "fit/optimizer_state.h"
#include "model/bad_row.h"
#include "model/model_state.h"
#include "optim/training_run.h"
#include "optimizers/schedule_marks.h"
#include "watch/watcher.h"

namespace gradweave {
namespace {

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
    fail_at(origin_of(error), "validation: {}", error.reason());
  }
}

bool has_finite_values(const Tensor& values) {
  const auto all_finite = [](auto numbers) {
    return std::ranges::all_of(numbers, [](auto number) { return std::isfinite(number); });
  };
  return values.dtype() == DType::float32 ? all_finite(values.values<float>())
                                          : all_finite(values.values<double>());
}

const detail::CompiledModel& compiled_for_training(detail::ModelState& model) {
  const detail::CompiledModel& compiled = model.with_layers().compiled_for("fit");
  if (!compiled.step.train) fail("fit() needs an optimizer: call compile() with one");
  if (compiled.trainable != model.trainable_flags())
    model.warn_once(
        "layers were frozen or thawed since compile(), which has no effect until it is called again");
  return compiled;
}

/// One call of `fit`.
class Fit {
 public:
  Fit(detail::ModelState& model, const Dataset& data, const FitOptions& options)
      : model_(model),
        compiled_(compiled_for_training(model)),
        data_(data),
        options_(options),
        is_verbose_(options.verbose && compiled_.world.rank() == 0),
        monitor_(compiled_, options),
        feed_(model.feeder(data, &compiled_)),
        run_(model.session,
             {.folder = options.logdir,
              .world = compiled_.world,
              .checkpoint_every = options.checkpoint_every,
              .saver = {.restore_options =
                            [this](const Checkpoint& checkpoint) { return pair_with(checkpoint); }},
              .verbose = options.verbose}) {
    if (!feed_.missing_weights().empty()) {
      fail("the data has no column '{}' for the weights of its rows{}", feed_.missing_weights()[0],
           model.encoder ? "; list it in the encoder's 'ignore'" : "");
    }
    // Bad validation data should not show only after a whole epoch.
    if (options.validation) {
      Feeder feed = model.feeder(*options.validation, &compiled_);
      about_validation([&] { feed(BatchStream(feed.data(), {.size = 1, .shuffle = false}).next_batch()); });
    }
    // A second training of the model gets another order than the first.
    state_.place.seed = mix_hash(model.graph.seed(), model.session.value(model.step).item<int64_t>());
    state_.totals.resize(detail::count_sums(compiled_.training_totals));
    const uint64_t fingerprint = state_.fingerprint = mix_hash(compiled_.fingerprint, data.size());
    state_.restore(run_.start(state_.to_progress()));
    clear_sums();
    for (const Scores& scores : state_.epochs) monitor_.follow(scores);
    if (state_.step > 0 && run_.writes()) report_on_resuming(state_.fingerprint == fingerprint);
    state_.fingerprint = fingerprint;
    if (run_.writes()) open_writers();
    if (options.watch) {
      watcher_.emplace(run_.writes() ? std::optional(run_.writers()[0]) : std::nullopt,
                       WatchOptions{options.watch_every, state_.step + 1}, compiled_.world.rank() == 0);
    }
    if (!state_.epochs.empty()) status_.scores = state_.epochs.back();
  }

  History run() {
    BatchStream batches(feed_.data(), batching());
    state_.place = batches.place();
    while (!has_ended()) run_epoch(batches);
    if (state_.step > 0) swap_averages();
    if (options_.keep_best && !state_.best_weights.empty()) {
      for (const auto& [key, values] : state_.best_weights)
        model_.session.set_value(model_.graph.variable(key), values);
    } else if (state_.place.offset != 0) {
      // After the last save, so that a resumed training does not differ from an unbroken one.
      calibrate();
    }
    check_variables();
    return {state_.epochs, monitor_.best()};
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
    if (checkpoint.contains(totals) && checkpoint.read(totals).size() != std::ssize(state_.totals)) {
      fail(
          "'{}' holds a training with other metrics than the model's. To train on from its weights, call "
          "load_weights on it and give fit a new logdir",
          options_.logdir.string());
    }
    model_.check_encoder_of(checkpoint);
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
        "nothing. Raise 'epochs', 'steps' or 'patience' to go on with it, or give fit a new logdir",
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
      const bool is_over = rate == 0 || (begins_late && rate - last < (first - last) / 100);
      if (!is_over || first <= last || compiled_.world.rank() != 0) continue;
      model_.warn_once(fmt::format(
          "the schedule '{}' has run its course, so the model learns little or nothing at this learning "
          "rate. Give it more steps, or begin one anew on model.steps_from_now() in place of global_step()",
          schedule.node().name()));
    }
  }

  /// The step's own checks miss what only an optimizer's rule makes, as with a rate that is NaN.
  void check_variables() {
    const auto check_values = [&](std::span<const Tensor> values, const RandomCounters&) {
      const auto bad = std::ranges::find_if_not(values, has_finite_values);
      if (bad == values.end()) return;
      fail(
          "'{}' is not finite after step {}; look at its initial value, and at the optimizer's learning rate "
          "and epsilon",
          compiled_.written[bad - values.begin()].key(), state_.step);
    };
    read_session(model_.session, compiled_.written, check_values);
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
        options_.patience > 0 && std::ssize(state_.epochs) - 1 - monitor_.best() >= options_.patience;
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
    const detail::TrainingStep& step = compiled_.step;
    const int64_t left = data_.size() - state_.place.offset;
    const int64_t count = std::min(step.batches, (left - 1) / options_.batch_size + 1);
    const auto rows = static_cast<double>(std::min(count * options_.batch_size, left));
    double loss = 0;
    for (int64_t index = 0; index < count; ++index) {
      const int64_t own_rows = std::min(options_.batch_size, data_.size() - state_.place.offset);
      const std::vector<Tensor> totals = run_batch(batches, index + 1 < count ? step.gather : step.train,
                                                   static_cast<double>(own_rows) / rows);
      detail::add_to_sums(totals, state_.totals);
      state_.place = batches.place();
      loss += totals[0].item<double>();
    }
    status_.step = ++state_.step;
    status_.loss = loss / rows;
    if (state_.step == 1) {
      for (const auto& [weight, average] : step.averages)
        model_.session.set_value(average, model_.session.value(weight));
    }
    call_back(options_.on_step);
  }

  /// `share` is the batch's part of the step's rows.
  std::vector<Tensor> run_batch(BatchStream& batches, const Node& work, double share) {
    const RunOptions options{.profile = options_.profile,
                             .watch = watcher_ && work == compiled_.step.train ? &*watcher_ : nullptr};
    const Feeds* feeds = nullptr;
    Feeds with_share;
    try {
      feeds = &feed_(batches.next_batch());
      if (compiled_.step.share) {
        with_share = *feeds;
        with_share.emplace_back(compiled_.step.share, share);
        feeds = &with_share;
      }
      return model_.session.run(*feeds, compiled_.training_totals, work, options);
    } catch (const Error& error) {
      explain_failure(error, feeds, work);
    }
  }

  /// `feeds` is null if the batch could not be read.
  [[noreturn]] void explain_failure(const Error& error, const Feeds* feeds, const Node& work) {
    std::optional<NonFiniteSource> source;
    if (feeds && std::string_view(error.reason()).starts_with("CheckNumerics"))
      source = trace_non_finite(model_.session, *feeds, {compiled_.training_totals[0].node(), work});
    clear_sums();
    check_variables();
    const std::string by_row =
        explain_by_row(model_.session, feed_, batching(), compiled_.inference_totals[0], error.reason());
    fail_at(source ? origin_of(source->node) : origin_of(error), "epoch {}, step {}: {}{}", status_.epoch,
            state_.step + 1, by_row.empty() ? error.reason() : by_row,
            source ? ". " + source->description : "");
  }

  void clear_sums() {
    if (compiled_.step.clear) model_.session.run(compiled_.step.clear);
  }

  /// Exchanges the weights and their averages.
  void swap_averages() {
    Session& session = model_.session;
    for (const auto& [weight, average] : compiled_.step.averages) {
      const Tensor values = session.value(weight);
      session.set_value(weight, session.value(average));
      session.set_value(average, values);
    }
  }

  /// If a callback stops one rank, it stops all.
  void call_back(const std::function<void(FitStatus&)>& callback) {
    if (callback) callback(status_);
    status_.stop = compiled_.world.sum(status_.stop) > 0;
  }

  /// If this throws, the model is left with the averaged weights, as it is at the end.
  void finish_epoch() {
    status_.scores = to_scores(data_.size());
    std::ranges::fill(state_.totals, 0);
    if (!compiled_.plateaus.empty())
      status_.scores.emplace("learning_rate", model_.session.run(compiled_.plateaus[0]).item<double>());
    log(status_.scores);
    swap_averages();
    calibrate();
    if (options_.validation) {
      Scores scores, named;
      about_validation([&] { scores = model_.evaluate(*options_.validation, options_.batch_size); });
      for (const auto& [name, value] : scores) named[std::string(validation_prefix) + name] = value;
      log(named);
      status_.scores.merge(named);
    }
    state_.epochs.push_back(status_.scores);
    if (!monitor_.is_from_callback()) judge_epoch();
    if (is_verbose_) fmt::print(stderr, "{}: {}\n", epoch_label(), describe(status_.scores));
    call_back(options_.on_epoch);
    keep_added_scores();
    if (monitor_.is_from_callback()) judge_epoch();
    swap_averages();
  }

  /// Those of rank 0 count, so that all ranks decide alike.
  void keep_added_scores() {
    Progress added;
    for (const auto& [name, value] : status_.scores) {
      if (!state_.epochs.back().contains(name)) added.tensors[name] = Tensor::scalar(value);
    }
    if (compiled_.world.size() > 1)
      added = compiled_.world.broadcast(Session(Graph(), {.threads = 1}), added);
    Scores scores;
    for (const auto& [name, value] : added.tensors)
      status_.scores[name] = scores[name] = value.item<double>();
    log(scores);
    if (is_verbose_ && !scores.empty()) fmt::print(stderr, "{}: {}\n", epoch_label(), describe(scores));
    state_.epochs.back().merge(scores);
  }

  void judge_epoch() {
    if (!state_.epochs.back().contains(monitor_.name())) {
      fail(
          "cannot monitor '{}': it is no score of the model's, and 'on_epoch' has not added it to "
          "status.scores",
          monitor_.name());
    }
    monitor_.follow(state_.epochs.back());
    monitor_.lower_rates(model_.session);
    if (monitor_.best() + 1 == std::ssize(state_.epochs)) note_best_weights();
  }

  void note_best_weights() {
    state_.best_weights.clear();
    if (!options_.keep_best) return;
    for (const Variable& variable : model_.weights())
      state_.best_weights[variable.key()] = model_.session.value(variable);
  }

  /// Scores of validation go into its run, under the same tags as those of training.
  void log(const Scores& scores) {
    if (!run_.writes()) return;
    for (const auto& [name, value] : scores) {
      const bool validates = options_.validation && name.starts_with(validation_prefix);
      run_.writers()[validates].scalar(name.substr(validates ? validation_prefix.size() : 0), value,
                                       state_.step);
    }
  }

  Scores to_scores(int64_t rows) const { return detail::to_scores(compiled_.rules, state_.totals, rows); }

  std::string epoch_label() const {
    return options_.epochs == INT64_MAX ? fmt::format("Epoch {}", status_.epoch)
                                        : fmt::format("Epoch {}/{}", status_.epoch, options_.epochs);
  }

  /// The model's scores in their order, and then any others.
  std::string describe(Scores scores) const {
    std::string text;
    const auto add = [&](const std::string& name, double value) {
      text += fmt::format("{}{} {:.4g}", text.empty() ? "" : ", ", name, value);
    };
    for (const std::string_view prefix : {std::string_view(), validation_prefix}) {
      for (const detail::ScoreRule& rule : compiled_.rules) {
        if (const auto score = scores.extract(std::string(prefix) + rule.name))
          add(score.key(), score.mapped());
      }
    }
    for (const auto& [name, value] : scores) add(name, value);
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
  std::optional<Watcher> watcher_;
  FitState state_;
  FitStatus status_;
};

}  // namespace

History Model::fit(const Dataset& data, const FitOptions& options) {
  check(options);
  return Fit(*state_, data, options).run();
}

}  // namespace gradweave
