// The `gradweave` command: its arguments, and its exit status.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>

#include "commands.h"
#include "output.h"
#include "support/download.h"

namespace gradweave::command {
namespace {

constexpr int bad_input = 1;
constexpr int wrong_call = 2;

constexpr const char* graph_help =
    "An .onnx, .pb, .pbtxt or .meta file, a SavedModel, an event file or a log directory";
constexpr const char* checkpoint_help =
    "A checkpoint's prefix, any one of its files, a folder for its latest, or safetensors";

/// Adds a subcommand that runs `action` on the arguments that `declare` binds.
template <class Call, class Declare>
void add(CLI::App& app, const char* name, const char* purpose, void (*action)(const Call&),
         const Declare& declare) {
  const auto call = std::make_shared<Call>();
  CLI::App& command = *app.add_subcommand(name, purpose);
  declare(command, *call);
  command.callback([call, action] { action(*call); });
}

/// An option that takes one value, which the help calls `form`.
template <class Value>
CLI::Option* add_value(CLI::App& command, const char* name, const std::string& form, Value& value,
                       const char* help) {
  return command.add_option(name, value, help)->option_text(form);
}

/// The same for one that may be given again.
CLI::Option* add_repeatable(CLI::App& command, const char* name, const char* form,
                            std::vector<std::string>& values, const char* help) {
  return add_value(command, name, fmt::format("{} ...", form), values, help)->allow_extra_args(false);
}

template <class Call>
void declare_model(CLI::App& command, Call& call) {
  command.add_option("GRAPH", call.graph, graph_help)->required();
  add_value(command, "--signature", "NAME", call.signature,
            "Of a SavedModel; by default its only one, or serving_default");
}

void declare_graph(CLI::App& command, GraphCall& call) {
  declare_model(command, call);
  add_value(command, "--prefix", "P", call.prefix, "Only tensors whose names begin with this");
  add_value(command, "--scope", "S", call.scope,
            "Only the table of parameters and arithmetic, for this scope or /");
  command.add_flag("--json", call.json, "Print JSON");
  add_value(command, "--logdir", "DIR", call.logdir, "Also write the graph as a run for TensorBoard");
  command.footer("Example: gradweave graph runs/lenet/lenet.pb --prefix conv1");
}

void declare_checkpoint(CLI::App& command, CheckpointCall& call) {
  command.add_option("CKPT", call.checkpoint, checkpoint_help)->required();
  add_repeatable(command, "--tensor", "NAME[=FILE.npy]", call.tensors,
                 "Print this tensor, or write it to the file");
  command.add_flag("--json", call.json, "Print the list as JSON");
  command.footer("Example: gradweave checkpoint runs/lenet --tensor conv1/weights=filters.npy");
}

void declare_events(CLI::App& command, EventsCall& call) {
  command.add_option("LOGDIR", call.logdir, "A log directory or an event file")->required();
  add_value(command, "--tag", "T", call.tag, "Print the scalars of this tag");
  command.add_flag("--csv", call.csv, "Print scalars as run,tag,step,wall_time,value");
  command.footer("Example: gradweave events runs --tag Cross_Entropy --csv > loss.csv");
}

void add_feeds(CLI::App& command, std::vector<std::string>& feeds, const char* help) {
  add_repeatable(command, "--feed", "NAME=FILE.npy", feeds, help)->check([](const std::string& feed) {
    return NamedFile(feed).file.empty() ? "needs NAME=FILE.npy" : "";
  });
}

void declare_freeze(CLI::App& command, FreezeCall& call) {
  declare_model(command, call);
  command.add_option("--checkpoint", call.checkpoint, checkpoint_help)->type_name("CKPT");
  command
      .add_option("--output", call.outputs,
                  "The nodes to keep, with all that they need; by default the model's outputs")
      ->type_name("NODE")
      ->delimiter(',');
  command.add_option("--out", call.out, "The file to write; ONNX if it ends in .onnx, and text for .pbtxt")
      ->type_name("FILE")
      ->required();
  command.footer("Example: gradweave freeze runs/lenet --checkpoint runs/lenet --output out --out lenet.pb");
}

void declare_quantize(CLI::App& command, QuantizeCall& call) {
  declare_freeze(command, call);
  add_feeds(command, call.feeds, "Rows of real data for this input, or a plain number");
  add_value(command, "--tolerance", "X", call.tolerance,
            "Leave layers in float32 until no output moves by more than this share (default: 0.05)")
      ->check(CLI::NonNegativeNumber);
  command.footer("Example: gradweave quantize lenet.onnx --feed input=digits.npy --out lenet_int8.onnx");
}

void declare_run(CLI::App& command, RunCall& call) {
  declare_model(command, call);
  add_value(command, "--checkpoint", "CKPT", call.checkpoint, checkpoint_help);
  add_value(command, "--init", "NODE", call.init, "Run this node once, first of all");
  command.add_flag("--init-all", call.init_all, "Run every variable's initializer, first of all");
  add_feeds(command, call.feeds, "Feed this array, or a plain number");
  add_repeatable(command, "--target", "NODE", call.targets, "Run this node in each step");
  add_value(command, "--steps", "N", call.steps, "How often to run the targets (default: 1)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX));
  CLI::Option* fetch = add_repeatable(command, "--fetch", "NAME[=FILE.npy]", call.fetches,
                                      "Print this tensor after the steps, or write it to the file");
  add_repeatable(command, "--gradient", "NAME[=FILE.npy]", call.gradients,
                 "The same for the derivative of the first fetch's sum with respect to NAME")
      ->needs(fetch);
  add_value(command, "--threads", "N", call.threads, "By default, as many as the process may use")
      ->check(CLI::Range(0, 1024));
  command
      .add_option("--precision", call.precision, "bf16 rounds the operands of products (default: float32)")
      ->check(CLI::IsMember({"float32", "bf16"}));
  command.add_flag("--profile", call.profile,
                   "Repeat the targets, or else the fetches, and print the time by kernel");
  command.add_flag("--time", call.time,
                   "Repeat the targets, or else the fetches, and print {\"ms\": median}");
  command.add_flag("--time-tasks", call.time_tasks,
                   "Time each task alone, and give the least times that a core for each thread allows");
  add_value(command, "--logdir", "DIR", call.logdir, "Log the graph, and the profile if there is one");
  command.footer("Example: gradweave run lenet.pb --feed input=digits.npy --fetch out=guesses.npy");
  command.parse_complete_callback([&call] {
    if (call.targets.empty() && call.fetches.empty() && call.init.empty())
      throw CLI::RequiredError("--fetch or --target");
  });
}

void declare_projector(CLI::App& command, ProjectorCall& call) {
  command.add_option("LOGDIR", call.logdir, "The folder whose projector_config.pbtxt is added to")
      ->required();
  command.add_option("--tensor", call.tensor, "The embedding's name in the checkpoints")
      ->type_name("NAME")
      ->required();
  add_repeatable(command, "--checkpoint", "CKPT", call.checkpoints, "By default, all that are in LOGDIR");
  add_value(command, "--labels", "FILE", call.labels,
            "A label a line, or tab-separated columns under a header");
  command.footer("Example: gradweave projector runs/words --tensor token_embedding/W --labels words.txt");
}

void declare_fetch(CLI::App& command, std::string& name) {
  command.add_option("SET", name, "The data set")->required()->check(CLI::IsMember(apps::data_set_names()));
}

void fetch(const std::string& name) { fmt::print("{}\n", apps::fetch_data_set(name).string()); }

void declare_limits(CLI::App& app) {
  static const std::map<std::string, int64_t Limits::*> members{
      {"rank", &Limits::rank},
      {"tensor_bytes", &Limits::tensor_bytes},
      {"run_bytes", &Limits::run_bytes},
      {"graph_nodes", &Limits::graph_nodes},
      {"record_bytes", &Limits::record_bytes},
      {"unpacked_bytes", &Limits::unpacked_bytes},
      {"repeated_bytes", &Limits::repeated_bytes},
      {"loop_steps", &Limits::loop_steps},
  };
  const auto set_limit = [](const std::string& setting) {
    const size_t sign = setting.find('=');
    const auto member = members.find(setting.substr(0, sign));
    Limits wanted = limits();
    const char* end = setting.data() + setting.size();
    if (sign == std::string::npos || member == members.end() ||
        std::from_chars(setting.data() + sign + 1, end, wanted.*member->second) !=
            std::from_chars_result{end, {}}) {
      throw CLI::ValidationError(
          fmt::format("'{}' is not a limit's name and a number, as in rank=8", setting));
    }
    set_limits(wanted);
  };
  std::string names;
  for (const auto& [name, member] : members) names += (names.empty() ? "" : ", ") + name;
  app.add_option("--limit")
      ->description("Change a limit on what files may ask for: " + names)
      ->type_name("NAME=N")
      ->take_all()
      ->each(set_limit);
}

int parse_and_run(int count, char** arguments) {
  CLI::App app("Looks into, freezes and runs graphs and checkpoints, gradweave's, TensorFlow's or ONNX's.",
               "gradweave");
  app.set_version_flag("--version", "gradweave " GRADWEAVE_VERSION);
  app.require_subcommand(0, 1);
  app.fallthrough();
  declare_limits(app);
  add(app, "graph", "List a graph's tensors, its scopes, and its likely inputs and outputs", list_graph,
      declare_graph);
  add(app, "checkpoint", "List a checkpoint's tensors, or get their values", show_checkpoint,
      declare_checkpoint);
  add(app, "events", "List the runs and tags of a log directory, or print scalars", show_events,
      declare_events);
  add(app, "freeze", "Turn variables into constants, drop what the outputs do not need, and convert",
      freeze_graph, declare_freeze);
  add(app, "quantize", "Freeze a model with int8 weights, calibrated on samples", quantize_graph,
      declare_quantize);
  add(app, "run", "Run, train, differentiate or time a graph", run_graph, declare_run);
  add(app, "projector", "Make checkpoints selectable in TensorBoard's projector", fill_projector,
      declare_projector);
  add(app, "fetch", "Download a data set into the cache, and print its folder", fetch, declare_fetch);
  app.footer(
      "A tensor is node, node:1 or an ONNX model's own name. The exit status is 1 for bad input and 2 for a "
      "wrong call.");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_call;
  }
  if (!app.get_subcommands().empty()) return 0;
  fmt::print(stderr, "{}", app.help());
  return wrong_call;
}

void complain(std::string_view message) {
  std::fputs(fmt::format("gradweave: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace
}  // namespace gradweave::command

int main(int count, char** arguments) {
  using namespace gradweave::command;
  // A closed pipe and a limit on file sizes then fail the write, and do not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  gradweave::set_warning_sink([](std::string_view text) { complain(fmt::format("warning: {}", text)); });
  try {
    const int status = parse_and_run(count, arguments);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return status;
  } catch (const std::system_error& error) {
    // A reader such as `head` has seen enough.
    if (error.code() == std::errc::broken_pipe) return 0;
    complain(error.what());
  } catch (const gradweave::Error& error) {
    complain(error.reason());
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return bad_input;
}
