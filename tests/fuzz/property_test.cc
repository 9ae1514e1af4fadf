#include "mutations.h"
#include "testing.h"

namespace {

namespace fs = std::filesystem;

bool accepts(const fuzz::Reader& reader, const std::string& bytes) {
  return fuzz::succeeds([&] { reader.read(bytes); });
}

/// In two halves, which CTest runs side by side.
void check_readers(int half) {
  const fuzz::Reader& reader = *fuzz::readers[GENERATE(range(size_t{0}, fuzz::readers.size()))];
  const fuzz::Files seeds = reader.seeds();
  const TemporaryLimits limits(fuzz::limits);
  const CapturedWarnings warnings;
  CAPTURE(reader.name);
  for (size_t seed = half; seed < seeds.size(); seed += 2) {
    CAPTURE(seed);
    CHECK_NOTHROW(reader.read(seeds[seed]));
  }

  constexpr int rounds = 2000;
  int accepted = 0;
  for (int round = half * rounds; round < (half + 1) * rounds; ++round) {
    CAPTURE(round);
    fuzz::Random random(round);
    std::string bytes = seeds[round % seeds.size()];
    for (int changes = 1 + fuzz::below(3, random); changes > 0; --changes) {
      const auto mutant = reader.mutate && random() % 8 != 0 ? reader.mutate(bytes, random) : std::nullopt;
      if (mutant) {
        bytes = *mutant;
      } else {
        fuzz::mutate_bytes(bytes, random);
      }
    }
    REQUIRE_NOTHROW(accepted += accepts(reader, bytes));
  }
  // Both outcomes are common, or the changes would not reach far.
  CHECK(accepted > rounds / 50);
  CHECK(accepted < rounds * 9 / 10);
}

}  // namespace

TEST_CASE("each reader takes its seeds, and takes or refuses a changed one") { check_readers(0); }
TEST_CASE("the same for the other seeds and changes", "[second]") { check_readers(1); }

TEST_CASE("the files on which a fuzzer found a fault are taken or refused") {
  const TemporaryLimits limits(fuzz::limits);
  const CapturedWarnings warnings;
  const fs::path folder = fs::path(GRADWEAVE_FIXTURES) / "findings";
  REQUIRE_FALSE(fs::is_empty(folder));
  for (const fs::path& file : fs::directory_iterator(folder)) {
    CAPTURE(file);
    const std::string name = file.filename().string();
    const auto* reader =
        std::ranges::find(fuzz::readers, name.substr(0, name.find('-')), &fuzz::Reader::name);
    REQUIRE(reader != fuzz::readers.end());
    CHECK_NOTHROW(accepts(**reader, fuzz::content_of(file)));
  }
}
