#include "model/scoring.h"

#include <gradweave/ops.h>

#include <cmath>
#include <utility>

#include "core/fail.h"
#include "objectives/batch_mean.h"
#include "objectives/classes.h"
#include "objectives/logits.h"
#include "objectives/weighing.h"

namespace gradweave::detail {
namespace {

using Compute = decltype(ScoreRule::compute);

Output as_reals(const Output& values) {
  return is_floating(values.dtype()) ? values : cast(values, DType::float32);
}

/// A sum, and not a mean, so that a count of hits stays a whole number.
Output total_of(const Output& values, const Output& batch) {
  const Output reals = as_reals(values);
  const Output rows = cast(dim(batch, 0), reals.dtype());
  const Output count = cast(element_count(reals), reals.dtype());
  return reduce_sum(reals) * (rows / count);
}

/// The targets, with 0 for those that are ignored, and 1 for each that counts if some may not.
struct CountedTargets {
  Output targets;
  Output mask = {};
};

CountedTargets counted_targets(const FedObjective& fed) {
  const std::optional<int64_t> ignored = fed.objective.loss.ignored_label;
  if (!ignored) return {fed.target};
  const Output counts = not_equal(fed.target, *ignored);
  return {select(counts, fed.target, 0), cast(counts, DType::float32)};
}

Output weights_of_classes(const Loss& loss, const Output& predictions, const Output& targets) {
  const std::vector<double>& weights = loss.class_weights;
  if (weights.empty()) return {};
  const bool is_binary = loss.targets == TargetKind::binary;
  const int64_t classes = is_binary ? 2 : predictions.shape()[-1];
  if (classes != std::ssize(weights))
    fail("the loss has {} class weights, but the model has {} classes", weights.size(), classes);
  const Output table = constant(targets.graph(), Tensor::of({classes}, weights).cast(predictions.dtype()));
  return gather(table, is_binary ? cast(greater(targets, 0.5), DType::int32) : right_class(targets));
}

class ScoringBuilder {
 public:
  ScoringBuilder(const std::vector<FedObjective>& objectives, const ForwardPass& pass, const Output& input,
                 const World& world)
      : objectives_(objectives), pass_(pass), input_(input), world_(world), graph_(input.graph()) {}

  Scoring build() {
    add_losses();
    for (const FedObjective& fed : objectives_) add_metrics(fed);
    return std::move(scoring_);
  }

 private:
  /// A part of the model's loss.
  struct Term {
    double weight;
    Output total;
    Output mean;
    Compute score = {};
  };

  bool has_several() const { return objectives_.size() > 1; }
  std::string prefix_of(const FedObjective& fed) const {
    return has_several() ? pass_.outputs[fed.place].name + '_' : "";
  }

  /// Returns its place among the sums.
  size_t add_total(const Output& total) {
    scoring_.totals.push_back(total);
    return std::exchange(size_, size_ + total.shape().size());
  }

  Compute mean_over_rows(const Output& total) {
    return [at = add_total(total)](std::span<const double> sums, double rows) { return sums[at] / rows; };
  }

  /// The sum of `weighted` over that of `weights`, with one of those for each element.
  Compute weighted_mean(const Output& weighted, const Output& weights, double of_nothing = NAN) {
    const size_t at = add_total(reduce_sum(weighted));
    add_total(reduce_sum(weighed(ones_like(weighted), weights)));
    return [=](std::span<const double> sums, double) {
      return sums[at + 1] == 0 ? of_nothing : sums[at] / sums[at + 1];
    };
  }

  Term loss_term(const FedObjective& fed) {
    const Loss& loss = fed.objective.loss;
    const Output& predictions = pass_.outputs[fed.place].tensor;
    const auto [targets, mask] = counted_targets(fed);
    Output values = loss.build(predictions, targets);
    for (const Output& weights : {mask, fed.row_weights, weights_of_classes(loss, predictions, targets)}) {
      if (weights) values = weighed(before_mean(values), weights);
    }
    if (!mask) return {fed.objective.weight, total_of(values, fed.target), reduce_mean(values)};
    const Output share = cast(world_.mean(reduce_mean(mask)), values.dtype());
    const Output mean = divide_no_nan(reduce_mean(values), share);
    return {fed.objective.weight, total_of(mean, fed.target), mean, weighted_mean(values, mask, 0)};
  }

  void add_losses() {
    const Scope scope = graph_.scope("loss");
    scoring_.loss_scope = scope.path();
    std::vector<Term> terms;
    for (const FedObjective& fed : objectives_) terms.push_back(loss_term(fed));
    const bool goes_by_terms = std::ranges::any_of(terms, [](const Term& term) { return bool(term.score); });
    const DType dtype = !terms.empty()                ? terms[0].mean.dtype()
                        : !pass_.added_losses.empty() ? pass_.added_losses[0].dtype()
                                                      : DType::float32;
    // The added losses are one term, so that the totals are the same if a mode adds fewer.
    if (goes_by_terms || terms.empty() || !pass_.added_losses.empty()) {
      Output added = Operand(0).in(graph_, dtype);
      for (const Output& value : pass_.added_losses) added = added + cast(value, dtype);
      terms.push_back({1, total_of(added, input_), added});
    }

    const auto sum_of = [&](Output Term::*part) {
      std::vector<Output> parts;
      for (const Term& term : terms)
        parts.push_back(cast(term.weight == 1 ? term.*part : term.weight * term.*part, dtype));
      return parts.size() == 1 ? parts[0] : add_n(parts);
    };
    scoring_.totals[0] = sum_of(&Term::total);
    scoring_.loss = sum_of(&Term::mean);

    // With ignored labels, batches count by their targets in one term and by their rows in another.
    std::vector<std::pair<double, Compute>> parts;
    for (size_t index = 0; index < terms.size(); ++index) {
      Term& term = terms[index];
      const bool is_reported = has_several() && index < objectives_.size();
      if (!term.score && (goes_by_terms || is_reported)) term.score = mean_over_rows(term.total);
      if (is_reported) scoring_.rules.push_back({prefix_of(objectives_[index]) + "loss", false, term.score});
      if (goes_by_terms) parts.emplace_back(term.weight, term.score);
    }
    scoring_.rules[0].compute = [parts](std::span<const double> sums, double rows) {
      double loss = parts.empty() ? sums[0] / rows : 0;
      for (const auto& [weight, score] : parts) loss += weight * score(sums, rows);
      return loss;
    };
  }

  void add_metrics(const FedObjective& fed) {
    if (fed.objective.metrics.empty()) return;
    const Scope all = graph_.scope("metrics");
    const Output predictions = declared(pass_.outputs[fed.place].tensor, fed.objective.loss);
    const auto [targets, mask] = counted_targets(fed);
    const Output weights = weighed(mask, fed.row_weights);
    for (const Metric& metric : fed.objective.metrics) {
      const std::string name = prefix_of(fed) + metric.name;
      const Scope own = graph_.scope(name);
      const Output values = metric.build(predictions, targets);
      if (!adds_up_over_batches(values, predictions, targets)) {
        scoring_.warnings.push_back(fmt::format(
            "the metric '{}' is made of a whole batch, so its score is a mean over batches and "
            "changes with their size. Give it values for each row, and a 'finish' if it is no mean",
            name));
      }
      scoring_.rules.push_back(
          {name, metric.higher_is_better, score_of(metric, values, weights, fed.target)});
    }
  }

  Compute score_of(const Metric& metric, const Output& values, const Output& weights, const Output& target) {
    if (metric.finish) {
      const Output counts = tally(values, weights);
      return [at = add_total(counts), size = counts.shape().size(), finish = metric.finish](
                 std::span<const double> sums, double) { return finish(sums.subspan(at, size)); };
    }
    return weights ? weighted_mean(weighed(as_reals(before_mean(values)), weights), weights)
                   : mean_over_rows(total_of(values, target));
  }

  const std::vector<FedObjective>& objectives_;
  const ForwardPass& pass_;
  const Output& input_;
  const World& world_;
  const Graph graph_;
  /// The loss has its place from the start.
  Scoring scoring_{.totals = {Output()}, .rules = {{"loss", false, {}}}};
  size_t size_ = 1;
};

}  // namespace

Scoring build_scoring(const std::vector<FedObjective>& objectives, const ForwardPass& pass,
                      const Output& input, const World& world) {
  return ScoringBuilder(objectives, pass, input, world).build();
}

size_t count_sums(const std::vector<Output>& totals) {
  size_t count = 0;
  for (const Output& total : totals) count += total.shape().size();
  return count;
}

void add_to_sums(const std::vector<Tensor>& totals, std::vector<double>& sums) {
  for (double* sum = sums.data(); const Tensor& total : totals) {
    if (total.size() == 1) {
      *sum++ += total.item<double>();
    } else {
      for (const double value : total.values<double>()) *sum++ += value;
    }
  }
}

Scores to_scores(const std::vector<ScoreRule>& rules, const std::vector<double>& sums, int64_t rows) {
  Scores scores;
  for (const ScoreRule& rule : rules) scores[rule.name] = rule.compute(sums, static_cast<double>(rows));
  return scores;
}

}  // namespace gradweave::detail
