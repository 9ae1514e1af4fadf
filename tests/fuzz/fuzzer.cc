// fuzzer READER CORPUS [libFuzzer's flags]: adds the reader's seeds to the folder CORPUS, and fuzzes from
// there. fuzzer READER FILE...: reads these files.
#include <cstring>
#include <fstream>
#include <iostream>

#include "readers.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace {

const fuzz::Reader* reader = nullptr;

std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  char** words = *arguments;
  for (const fuzz::Reader* each : fuzz::readers) {
    if (*count > 2 && each->name == words[1]) reader = each;
  }
  if (!reader) {
    std::cerr << "usage: fuzzer READER CORPUS [FLAGS], where READER is one of:";
    for (const fuzz::Reader* each : fuzz::readers) std::cerr << ' ' << each->name;
    std::cerr << '\n';
    std::exit(2);
  }
  if (const std::filesystem::path corpus = words[2]; !is_regular_file(corpus)) {
    create_directories(corpus);
    for (int number = 0; const std::string& seed : reader->seeds()) {
      std::ofstream(corpus / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
  }
  words[1] = words[0];
  ++*arguments;
  --*count;
  gw::set_limits(fuzz::limits);
  gw::set_warning_sink([](std::string_view) {});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::succeeds([&] { reader->read(text_of(data, size)); });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  fuzz::Random random(seed);
  const auto mutant =
      reader->mutate && random() % 5 != 0 ? reader->mutate(text_of(data, size), random) : std::nullopt;
  if (!mutant || mutant->size() > room) return LLVMFuzzerMutate(data, size, room);
  std::memcpy(data, mutant->data(), mutant->size());
  return mutant->size();
}
