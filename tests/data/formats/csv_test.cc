#include <gradweave/data.h>

#include "testing.h"

namespace {

using Reals = std::vector<double>;
using Names = std::vector<std::string>;

gw::Table table_of(const std::string& text, const gw::CsvOptions& options = {}) {
  return gw::read_csv(TempFolder().write("table.csv", text), options);
}

Reals numbers_of(const std::string& text, const gw::CsvOptions& options = {}) {
  const gw::Table table = table_of(text, options);
  return table.columns(table.names(), gw::DType::float64).to_vector<double>();
}

std::string problem_of(const std::string& text, const gw::CsvOptions& options = {}) {
  return error_of([&] { numbers_of(text, options); });
}

const Reals clean{1, -0.5, 1200, 2, 1234.25, 7};

}  // namespace

TEST_CASE("a table reads the same however it was saved") {
  const std::string text =
      GENERATE(as<std::string>(), "a,b,c\n1,-0.5,1200\n2,1234.25,7\n", "1,-0.5,1200\n2,1234.25,7",
               "\xEF\xBB\xBF"
               "1,-0.5,1200\r\n2,1234.25,7\r\n",
               "a,b,c\r1,-0.5,1200\r2,1234.25,7\r", "a;b;c\n1;-0,5;1.200\n2;1.234,25;7\n",
               "1;-0,5;1200\n2;1234,25;7\n", "a;b;c\n1;\u22120,5;1\u00A0200\n2;1\u202F234,25;7\n",
               "a,b,c\n1,\"-0,5\",1200\n2,\"1234,25\",7\n",
               "\"a\", \"b\", \"c\"\n\"1\", \"-.5\", \"1,200\"\n+2.0, \"1,234.25\" , 7e0\n",
               "a\tb\tc\n1\t-0.5\t1200\n2\t1234.25\t7\n", "1  -5.0e-01 1200\n2  1234.25 7 \n",
               "# a,b,c\n1,-0.5,1200\n2,1234.25,7\n",
               "\n\na,b,c,\n1,-0.5,1200,\n  \n,,,\n2,1234.25,7,\n,,,\n\n", "1,-0.5,1200,\n2,1234.25,7,\n",
               ",a,b,c\n0,1,-0.5,1200\n1,2,1234.25,7\n", ",0,1,2\n0,1,-0.5,1200\n1,2,1234.25,7\n");
  CAPTURE(text);
  const CapturedWarnings warnings;
  CHECK(numbers_of(text) == clean);
  CHECK(warnings.messages.empty());
}

TEST_CASE("what stands above a table is passed over with a warning") {
  const std::string top = GENERATE(as<std::string>(), "Results 2024\n\n", "Results,,\n,,\n",
                                   "Rows,2,\nBy,me,\n", "Rows,2\n", "sep=,\n", "ids,,sizes\n");
  CAPTURE(top);
  const CapturedWarnings warnings;
  const std::string text = top + "a,b,c\n1,-0.5,1200\n2,1234.25,7\n";
  CHECK(numbers_of(text) == clean);
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("the table begins on line"));
  CHECK(table_of(text).names() == Names{"a", "b", "c"});
}

TEST_CASE("a bad cell is an error with line and column, unless there is a fill value") {
  const std::string cell =
      GENERATE(as<std::string>(), "", "n/a", "NaN", "inf", "1e999", "#DIV/0!", "3 cm", "0x10", "-");
  const std::string text = "a,b\n\n1,2\n3," + cell + "\n";
  CHECK_THAT(problem_of(text), says("table.csv', line 4, column 2 ('b'): ") && says("'fill'"));
  CHECK(numbers_of(text, {.fill = -1}) == Reals{1, 2, 3, -1});
  CHECK(table_of(text).column("a").to_vector<double>() == Reals{1, 3});
}

TEST_CASE("no row is lost") {
  CHECK_THAT(problem_of("n/a,1,2\n3,4,5\n"), says("line 1, column 1"));
  CHECK_THAT(problem_of("1,2\n3,4,5\n6,7,8\n"), says("line 1: the row that begins with '1' has 2 cells"));
  CHECK_THAT(problem_of("a,b\nNA,NA\n3,4\n"), says("line 2, column 1"));
  CHECK_THAT(problem_of("a,b\n1,2\n3,4,5\n6,7\n"), says("line 3") && says("has 3 cells"));
  CHECK_THAT(problem_of("a,b\n1,2\n3,\"4\n5,6\n"), says("line 3: a quoted cell"));
  CHECK(numbers_of("a,b,c\n1,,\n2,,\n3,4,5\n", {.fill = 0}) == Reals{1, 0, 0, 2, 0, 0, 3, 4, 5});
  CHECK_THAT(problem_of("a,\"b\n1,\"2\"\n3,4\n"), says("line 1: a quoted cell"));
  CHECK(numbers_of("7\n8\n") == Reals{7, 8});
}

TEST_CASE("what is ambiguous is not guessed") {
  CHECK_THAT(problem_of("a;b\n1.234;2\n"), says("'1.234' may be 1.234 or 1234; set the option 'decimal'"));
  CHECK_THAT(problem_of("a,b\n\"1,234\",2\n"), says("may be 1234 or 1.234"));
  CHECK(numbers_of("a;b\n1.234;2\n", {.decimal = ','}) == Reals{1234, 2});
  CHECK(numbers_of("a,b\n1.234,2\n") == Reals{1.234, 2});
  CHECK_THAT(problem_of("a;b\n0,5;2,5\n0.5;1\n", {.fill = 0}),
             says("line 3, column 1") && says("decimal mark ','"));
  CHECK_THAT(problem_of("0,1,2\n3,4,5\n"), says("set the option 'header'"));
  CHECK(numbers_of("0,1,2\n3,4,5\n", {.header = true}) == Reals{3, 4, 5});
  CHECK(numbers_of("0,1,2\n3,4,5\n", {.header = false}).size() == 6);
  CHECK_THAT(error_of([] { table_of("land,2023\nx,1\n").column("2023"); }), says("set the option 'header'"));
  CHECK(numbers_of("1,2\nx\n3,4\n", {.skip_lines = 2}) == Reals{3, 4});
}

TEST_CASE("columns are found by name and converted to the type that is asked for") {
  const gw::Table table =
      table_of("Id, Kind ,n,n\n9007199254740993,\"b, \"\"x\"\"\r\ny\",1,2\n-1,a,2.5,300\n");
  CHECK(table.size() == 2);
  CHECK(table.column("id", gw::DType::int64).to_vector<int64_t>() ==
        std::vector<int64_t>{9007199254740993, -1});
  CHECK(table.column("KIND", gw::DType::string).to_vector<std::string>() == Names{"b, \"x\"\ny", "a"});
  CHECK(table.names_except({"kind"}) == Names{"Id", "n", "n"});
  CHECK_THAT(error_of([&] { table.column("id", gw::DType::uint8); }),
             says("line 2, column 1") && says("uint8"));
  CHECK_THAT(error_of([&] { table.column("n"); }), says("2 columns named 'n'"));
  CHECK_THAT(error_of([&] { table.column("size"); }), says("no column 'size'; it has 'Id', 'Kind'"));
  CHECK_THAT(error_of([] { table_of("a\n2.5\n").column("a", gw::DType::int32); }), says("2.5 does not fit"));

  const gw::Classes kinds = table.classes("kind");
  CHECK(kinds.labels.to_vector<int>() == std::vector{1, 0});
  CHECK(kinds.names[0] == "a");
  CHECK(table_of("a\n10\n9\n").classes("a").names == Names{"9", "10"});
  CHECK_THAT(error_of([&] { table.classes("kind", {kinds.names[1]}); }),
             says("line 4") && says("'a' is none of"));
}

TEST_CASE("a file without a table is an error") {
  CHECK_THAT(problem_of(""), says("it is empty"));
  CHECK_THAT(problem_of("\n,,\n"), says("has no rows"));
  CHECK_THAT(problem_of("a,b\n"), says("has a header, but no rows"));
  CHECK_THAT(problem_of("PK\x03\x04..."), says("a zip archive or a spreadsheet"));
  CHECK_THAT(problem_of("<!doctype html>"), says("a web page"));
}
