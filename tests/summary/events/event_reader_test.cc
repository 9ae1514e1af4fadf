#include <random>

#include "events/records.h"
#include "files.h"
#include "wire/crc32c.h"

namespace {

struct Outcome {
  size_t events = 0;
  summary::FileEnd end = summary::FileEnd::whole;
  std::vector<uint64_t> boundaries{0};
};

Outcome read_all(const fs::path& path) {
  Outcome outcome;
  summary::EventReader reader(path);
  for (; reader.next(); ++outcome.events) outcome.boundaries.push_back(reader.offset());
  outcome.end = reader.end();
  return outcome;
}

fs::path write_sample(const TempFolder& folder) {
  summary::Writer writer(folder / "run");
  writer.scalar("a", 1, 1);
  writer.histogram("b", vector_of({1, 2}), 1);
  writer.pr_curve("c", vector_of({0.5F}), vector_of({1}), 1, {.thresholds = 2});
  writer.text("d", "words", 1);
  return writer.path();
}

}  // namespace

TEST_CASE("CRC-32C and the record's frame match their published values") {
  CHECK(gw::crc32c("123456789") == 0xE3069283);
  CHECK(gw::portable_crc32c("123456789") == 0xE3069283);
  CHECK(gw::mask_crc(0xE3069283) == 0xC78AB0E5);
  std::string bytes;
  for (int size = 0; size < 300; ++size) {
    bytes += static_cast<char>(size * 37);
    REQUIRE(gw::portable_crc32c(bytes.substr(size / 2), gw::crc32c(bytes.substr(0, size / 2))) ==
            gw::crc32c(bytes));
  }
  std::string record;
  summary::append_record(record, "abc");
  CHECK(record == std::string("\3\0\0\0\0\0\0\0\xb0\x99\x49\x0e"
                              "abc\x6e\x57\xf1\x21",
                              19));
}

TEST_CASE("a file that is cut or damaged at any byte gives its whole records, and says which") {
  const TempFolder folder;
  const fs::path path = write_sample(folder);
  const std::string bytes = content_of(path);
  const std::vector<uint64_t> boundaries = read_all(path).boundaries;
  REQUIRE(boundaries.size() == 6);
  for (size_t place = 0; place < bytes.size(); ++place) {
    CAPTURE(place);
    const size_t whole_before = std::ranges::upper_bound(boundaries, place) - boundaries.begin() - 1;
    const Outcome cut = read_all(folder.write("cut", bytes.substr(0, place)));
    REQUIRE(cut.events == whole_before);
    REQUIRE(cut.end ==
            (boundaries[whole_before] == place ? summary::FileEnd::whole : summary::FileEnd::cut_short));

    flip_byte(folder.write("flipped", bytes), place);
    const Outcome flipped = read_all(folder / "flipped");
    REQUIRE(flipped.events == whole_before);
    REQUIRE(flipped.end == summary::FileEnd::damaged);
  }
}

TEST_CASE("nonsense under a good checksum is read or reported, and never thrown") {
  const TempFolder folder;
  std::vector<std::string> payloads;
  summary::RecordReader records(write_sample(folder));
  while (const auto payload = records.next()) payloads.emplace_back(*payload);

  std::mt19937 random(2);
  size_t damaged = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string payload = payloads[random() % payloads.size()];
    payload[random() % payload.size()] = static_cast<char>(random());
    std::string file;
    summary::append_record(file, payload);
    const Outcome outcome = read_all(folder.write("mutant", file));
    REQUIRE(outcome.events == (outcome.end == summary::FileEnd::whole ? 1 : 0));
    damaged += 1 - outcome.events;
  }
  CHECK(damaged > 100);
}

TEST_CASE("reading runs warns of damage but not of a cut, and refuses what is no event file") {
  const TempFolder folder;
  const fs::path path = write_sample(folder);
  const CapturedWarnings warnings;
  fs::resize_file(path, fs::file_size(path) - 1);
  CHECK(summary::read_runs(folder.path()).at(0).series.size() == 3);
  CHECK(warnings.messages.empty());

  flip_byte(path, read_all(path).boundaries[2] + 20);
  CHECK(summary::read_runs(folder.path()).at(0).series.size() == 1);
  CHECK_THAT(warnings.messages.at(0), says("is damaged at offset"));
  CHECK_THAT(error_of([&] { summary::read_runs(folder.write("x.txt", "this is some other file")); }),
             says("not an event file"));
  CHECK_THAT(error_of([&] { summary::read_runs(folder / "nothing"); }), says("No such file"));
}
