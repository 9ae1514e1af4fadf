#include "growth.h"

#include <fmt/core.h>
#include <gradweave/gradweave.h>
#include <png.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>

namespace gradweave::bench {
namespace {

namespace fs = std::filesystem;

struct Subject {
  std::string_view name;
  int64_t usual_count;
  void (*write)(const fs::path& path, int64_t count);
  void (*read)(const fs::path& path);
};

constexpr int64_t pixels = 784;

void write_idx(const fs::path& path, int64_t images) {
  std::ofstream file(path, std::ios::binary);
  for (const int64_t word : {int64_t{0x0802}, images, pixels}) {
    for (const int shift : {24, 16, 8, 0}) file.put(static_cast<char>(word >> shift));
  }
  for (int64_t image = 0; image < images; ++image) file << std::string(pixels, static_cast<char>(image));
}

void write_csv(const fs::path& path, int64_t rows) {
  std::ofstream file(path);
  for (int64_t cell = 1; cell <= 20 * rows; ++cell)
    file << cell % 1000 << ".25" << (cell % 20 == 0 ? '\n' : ',');
}

void write_checkpoint(const fs::path& path, int64_t tensors) {
  Progress progress;
  for (int64_t index = 0; index < tensors; ++index) {
    progress.tensors[std::to_string(index)] = Tensor(DType::float32, {100, 100});
  }
  Saver(Session(Graph()), path).save(progress);
}

void read_checkpoint(const fs::path& path) { Saver(Session(Graph()), path).resume(); }

void write_events(const fs::path& path, int64_t points) {
  summary::Writer writer(path);
  for (int64_t point = 0; point < points; ++point) writer.scalar(std::to_string(point % 10), 1, point / 10);
}

void write_safetensors_file(const fs::path& path, int64_t count) {
  std::map<std::string, Tensor> tensors;
  for (int64_t index = 0; index < count; ++index)
    tensors[std::to_string(index)] = Tensor(DType::float32, {100, 100});
  write_safetensors(path, tensors);
}

void read_every_tensor(const fs::path& path) {
  const Checkpoint checkpoint(path);
  std::vector<Tensor> tensors;
  for (const CheckpointEntry& entry : checkpoint.entries()) tensors.push_back(checkpoint.read(entry.key));
}

/// The vocabulary grows with the rows.
void write_texts(const fs::path& path, int64_t rows) {
  std::ofstream file(path);
  file << "size,kind,text\n";
  for (int64_t row = 0; row < rows; ++row) {
    file << row % 1000 << ",k" << row % 20 << ',';
    for (int64_t word = 1; word <= 10; ++word) file << 'w' << row / word << (word == 10 ? '\n' : ' ');
  }
}

void read_every_batch(const Dataset& data) {
  BatchStream batches(data, {.size = 100});
  for (int64_t left = batches.batches_per_epoch(); left > 0; --left) batches.next_batch();
}

void encode_texts(const fs::path& path) {
  const Dataset raw = read_csv(path).dataset();
  read_every_batch(Encoder(raw, {.texts = {"text"}})(raw));
}

void write_pictures(const fs::path& path, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    const fs::path folder = path / std::to_string(index % 10);
    fs::create_directories(folder);
    png_image image{.version = PNG_IMAGE_VERSION, .width = 28, .height = 28, .format = PNG_FORMAT_GRAY};
    const std::vector<uint8_t> greys(pixels, static_cast<uint8_t>(index));
    const fs::path file = folder / fmt::format("{}.png", index);
    if (png_image_write_to_file(&image, file.c_str(), 0, greys.data(), 0, nullptr) == 0)
      throw Error(image.message);
  }
}

void write_graph(const fs::path& path, int64_t nodes) {
  const Graph graph;
  const Output x = placeholder(graph, "x", {8});
  Output y = x;
  while (graph.node_count() < nodes) y = tanh(y + x);
  identity(y, "y");
  export_graph(graph, path);
}

void run_graph(const fs::path& path) {
  const Graph graph = import_graph(path);
  Session(graph).run({{graph.tensor("x"), Tensor(DType::float32, {8})}}, graph.tensor("y"));
}

const Subject subjects[] = {
    {"idx", 60'000, write_idx, [](const fs::path& path) { read_idx(path); }},
    {"npy", 60'000,
     [](const fs::path& path, int64_t images) {
       write_npy(path, Tensor(DType::uint8, {images, pixels}));
     },
     [](const fs::path& path) { read_npy(path); }},
    {"csv", 100'000, write_csv,
     [](const fs::path& path) {
       const Table table = read_csv(path);
       table.columns(table.names());
     }},
    {"checkpoint", 1000, write_checkpoint, read_checkpoint},
    {"safetensors", 1000, write_safetensors_file, read_every_tensor},
    {"encoder", 100'000, write_texts, encode_texts},
    {"pictures", 10'000, write_pictures,
     [](const fs::path& path) { read_every_batch(read_picture_folder(path, {.channels = 1}).data); }},
    {"events", 500'000, write_events, [](const fs::path& path) { summary::read_runs(path); }},
    {"graph", 20'000, write_graph, run_graph},
    {"onnx", 20'000, write_graph, run_graph},
};

struct Cost {
  double ms;
  double megabytes;
};

/// In a process of its own, whose peak memory is then that of `work` alone.
Cost cost_of(const std::function<void()>& work) {
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 1;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
    throw Error("a measurement has failed");
  return {std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(),
          1024e-6 * static_cast<double>(usage.ru_maxrss)};
}

}  // namespace

void report_growth() {
  for (const Subject& subject : subjects) {
    const fs::path path =
        fs::temp_directory_path() / fmt::format("gradweave-growth-{}.{}", getpid(), subject.name);
    for (const int64_t count : {subject.usual_count, 10 * subject.usual_count}) {
      cost_of([&] { subject.write(path, count); });
      std::array<Cost, 5> costs{};
      for (Cost& cost : costs) cost = cost_of([&] { subject.read(path); });
      fs::remove_all(path);
      std::ranges::sort(costs, {}, &Cost::ms);
      fmt::print("{{\"workload\": \"growth_{}\", \"count\": {}, \"ms\": {:.4g}, \"megabytes\": {:.0f}}}\n",
                 subject.name, count, costs[2].ms, costs[2].megabytes);
    }
  }
}

}  // namespace gradweave::bench
