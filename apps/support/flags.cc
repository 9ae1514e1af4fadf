#include "support/flags.h"

#include <fmt/core.h>
#include <gradweave/core/error.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "optim/launcher.h"
#include "support/download.h"
#include "support/stop_signal.h"

namespace gradweave::apps {
namespace {

/// CLI11's own checks let NaN through, and its integers read "010" as eight.
CLI::Validator decimal_from(int64_t least) {
  return {[least](std::string& text) -> std::string {
            const bool is_decimal = !text.empty() && text.size() <= 18 &&
                                    text.find_first_not_of("0123456789") == std::string::npos;
            if (!is_decimal || std::stoll(text) < least)
              return fmt::format("'{}' is not a whole number from {} up", text, least);
            text = std::to_string(std::stoll(text));
            return "";
          },
          ""};
}

std::string check_rate(const std::string& text) {
  const double rate = std::strtod(text.c_str(), nullptr);
  return rate >= 0 && std::isfinite(rate) ? "" : fmt::format("'{}' is not a finite number from 0 up", text);
}

std::string check_path(const std::string& text) { return text.empty() ? "the path is empty" : ""; }

void add_flags(CLI::App& app, const Demo& demo, Flags& flags) {
  const auto path = [&](const char* name, auto& target, const char* kind, const std::string& help) {
    return app
        .add_option_function<std::string>(
            name, [&target](const std::string& text) { target = text; }, help)
        ->type_name(kind)
        ->check(check_path);
  };
  const auto count = [&](const char* name, auto& target, int64_t least, const char* help) {
    CLI::Option* option = app.add_option(name, target, help)->type_name("N")->transform(decimal_from(least));
    if (target != 0) option->capture_default_str();
  };
  if (flags.pictures) {
    PictureFlags& pictures = *flags.pictures;
    path("--data", flags.data, "FOLDER", "Has a subfolder of PNG or JPEG pictures for each class")
        ->required();
    count("--size", pictures.size, 1, "The height and width to resize to (default: MODEL's own, or else 48)");
    CLI::Option* from = path("--from", pictures.from, "MODEL",
                             "An ONNX model, SavedModel or frozen graph to fine-tune with a new head");
    app.add_option("--features", pictures.features,
                   "What the new head reads (default: what MODEL's last layer does)")
        ->type_name("TENSOR")
        ->needs(from);
    const auto by_channel = [&](const char* name, std::vector<float>& target, const char* help) {
      app.add_option(name, target, help)->type_name("X")->expected(1, 3)->needs(from);
    };
    by_channel("--mean", pictures.mean,
               "MODEL gets (pixel - mean) / stddev, for pixels from 0 to 1 (default: 0)");
    by_channel("--stddev", pictures.stddev, "Like --mean, one number or one for each channel (default: 1)");
  } else if (flags.text.empty()) {
    path("--data", flags.data, "PATH", "A folder of IDX files, an .npz file or a CSV file");
  } else {
    path("--text", flags.text, "FILE",
         fmt::format("The text to learn from (default: {})", flags.text.string()));
  }
  CLI::Option* logdir =
      path("--logdir", flags.logdir, "DIR", "Where logs and checkpoints go (default: a new folder in runs/)");
  count("--epochs", flags.epochs, 1, "The epoch to stop after");
  count("--steps", flags.steps, 1, "The step to stop after, counted from the start of training");
  count("--batch-size", flags.batch_size, 1,
        demo.join ? "Examples in each step; under mpirun, of all ranks together" : "Examples in each step");
  app.add_option("--learning-rate", flags.learning_rate, "The optimizer's step size")
      ->type_name("X")
      ->check(check_rate)
      ->capture_default_str();
  count("--seed", flags.seed, 0, "Decides every random number (default: 0)");
  count("--threads", flags.threads, 0, "Changes the speed, but no result (default: all that are available)");
  app.add_flag_callback(
      "--no-shuffle", [&] { flags.shuffle = false; }, "Take the examples in their stored order");
  count("--checkpoint-every", flags.checkpoint_every, 0,
        "Save every N steps, and not only at the end or on Ctrl-C");
  app.add_flag("--resume", flags.resume, "Go on from the log directory's latest checkpoint, if it has one")
      ->needs(logdir);
  app.add_flag("--profile", flags.profile, "Print the time of each kernel");
  if (!demo.lists_tensors) return;
  app.add_option_function<std::string>(
         "--list-tensors", [&](const std::string& scope) { flags.list_tensors = scope; },
         "Print the training graph's tensors, or those of one scope, and do not train")
      ->type_name("[PREFIX]")
      ->expected(0, 1);
}

/// Copies that mpirun has started, but that do not join, would each train alone and write to the same folder.
World join_or_refuse(const Demo& demo) {
  const World world = demo.join ? demo.join() : World();
  if (world.size() > 1 || !is_one_of_several()) return world;
  throw Error(demo.join
                  ? "this build has no MPI; install libopenmpi-dev, and build again"
                  : "this demo runs as one process; mnist_lenet and fashion_sequential run under mpirun");
}

}  // namespace

int run_demo(int argc, char** argv, const Demo& demo, const std::function<void(const Flags&)>& body) {
  Flags flags = demo.defaults;
  flags.program = demo.name;
  CLI::App app(demo.about, demo.name);
  app.option_defaults()->take_last();
  add_flags(app, demo, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  // A limit that the user gives replaces the demo's own, of either kind.
  const bool has_epochs = app.count("--epochs") > 0, has_steps = app.count("--steps") > 0;
  if (has_epochs && !has_steps) flags.steps = 0;
  if (has_steps && !has_epochs) flags.epochs = 0;

  // Results show as they come, also in a pipe.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    flags.world = join_or_refuse(demo);
    body(flags);
    return 0;
  } catch (const Stopped& stopped) {
    return 128 + stopped.signal;
  } catch (const std::exception& error) {
    const std::string rank = flags.world.size() > 1 ? fmt::format(" (rank {})", flags.world.rank()) : "";
    const auto* ours = dynamic_cast<const Error*>(&error);
    fmt::print(stderr, "{}{}: {}\n", demo.name, rank, ours ? ours->reason() : error.what());
    return 1;
  }
}

summary::HParams hparams(const Flags& flags) {
  const std::filesystem::path source = flags.text.empty() ? flags.data.value_or("") : flags.text;
  return {{"demo", flags.program},
          {"data", source.empty() ? "default" : source.string()},
          {"epochs", flags.epochs},
          {"steps", flags.steps},
          {"batch_size", flags.batch_size},
          {"learning_rate", flags.learning_rate},
          {"seed", flags.seed},
          {"shuffle", flags.shuffle}};
}

}  // namespace gradweave::apps
