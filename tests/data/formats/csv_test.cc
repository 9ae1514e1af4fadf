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
               "a,b,c\r1,-0.5,1200\r2,1234.25,7\r", "a;b;c\n1;-0,5;1.200\n2;1.234,25;7,0\n",
               "1;-0,5;1200\n2;1234,25;7\n", "a;b;c\n1;\u22120,5;1\u00A0200\n2;1\u202F234,25;7\n",
               "a,b,c\n1,\"-0,5\",1200\n2,\"1234,25\",7\n",
               "\"a\", \"b\", \"c\"\n\"1\", \"-.5\", \"1,200\"\n+2.0, \"1,234.25\" , 7.0e0\n",
               "a\tb\tc\n1\t-0.5\t1200\n2\t1234.25\t7\n", "1  -5.0e-01 1200\n2  1234.25 7 \n",
               "# a,b,c\n1,-0.5,1200\n2,1234.25,7\n", "\n\na,b,c,\n1,-0.5,1200,\n  \n2,1234.25,7,\n,,,\n\n",
               "1,-0.5,1200,\n2,1234.25,7,\n", ",a,b,c\n0,1,-0.5,1200\n1,2,1234.25,7\n",
               ",0,1,2\n0,1,-0.5,1200\n1,2,1234.25,7\n");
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

TEST_CASE("no other column decides in silence how a number is read") {
  const auto x_of = [](const std::string& text) {
    return table_of(text).column("x", gw::DType::float64).to_vector<double>();
  };
  const CapturedWarnings warnings;
  CHECK(x_of("x,tags\n1.234,\"1,2\"\n2.500,\"3,4\"\n") == Reals{1.234, 2.5});
  CHECK(x_of("x\tip\n1.234\t192.168.100.200\n") == Reals{1.234});
  CHECK_THAT(error_of([&] { x_of("x;ip\n1.234;192.168.100.200\n"); }), says("set the option 'decimal'"));
  CHECK(numbers_of("a;b\n0,5;0.5\n1.234;1.234\n") == Reals{0.5, 0.5, 1234, 1.234});
  CHECK(warnings.messages.empty());
  CHECK(x_of("x;y\n1.200;0,5\n1.300;0,5\n") == Reals{1200, 1300});
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("line 2, column 1") && says("set the option 'decimal'"));
}

TEST_CASE("gaps are filled in silence, and words are not") {
  const CapturedWarnings warnings;
  CHECK(numbers_of("a,b\n1,NA\n?,null\n-inf,#N/A\n", {.fill = 0}) == Reals{1, 0, 0, 0, 0, 0});
  CHECK(warnings.messages.empty());
  numbers_of("a,y\n1,yes\n,no\n", {.fill = 0});
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("line 2, column 2 ('y'): 'yes'"));
}

TEST_CASE("an empty row in the table is a warning, or a row of gaps") {
  const auto [text, with_gaps] = GENERATE(std::pair("price\n1\n\"\"\n3\n", Reals{1, 0, 3}),
                                          std::pair("price\n1\n\n3\n\n", Reals{1, 0, 3}),
                                          std::pair("price\n\"\"\n1\n\"\"\n", Reals{0, 1, 0}),
                                          std::pair("a,b\n1,2\n,\n\n3,4\n,\n", Reals{1, 2, 0, 0, 3, 4}));
  const CapturedWarnings warnings;
  CHECK(numbers_of(text, {.fill = 0, .keep_empty_rows = true}) == with_gaps);
  const Reals without = numbers_of(text, {.keep_empty_rows = false});
  CHECK(warnings.messages.empty());
  CHECK(numbers_of(text) == without);
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("'keep_empty_rows'"));
}

TEST_CASE("a header or a separator that is only a guess is a warning that names the option") {
  const auto warning_for = [](const std::string& text, const gw::CsvOptions& options = {}) {
    const CapturedWarnings warnings;
    table_of(text, options).names();
    return warnings.messages.empty() ? "" : warnings.messages[0];
  };
  CHECK_THAT(warning_for("red,yes\nblue,no\nred,no\n"), says("'header'"));
  CHECK_THAT(warning_for("red,yes\nblue,no\n"), says("'header'"));
  CHECK(warning_for("red,yes\nblue,no\n", {.header = true}).empty());
  CHECK_THAT(warning_for("1,5\n2,25\n"), says("'separator'") && says("'decimal'"));
  CHECK_THAT(warning_for("size\n1,500\n2,250\n"), says("'separator'"));
  CHECK(warning_for("1,5\n2,25\n", {.separator = ','}).empty());
  CHECK(numbers_of("size\n1,5\n2,25\n", {.decimal = ','}) == Reals{1.5, 2.25});

  const CapturedWarnings warnings;
  const gw::Table table = table_of("text,label\ngood,pos\n");
  CHECK(table.classes("label").labels.size() == 1);
  CHECK(table.size() == 1);
  CHECK(warnings.messages.empty());
}

TEST_CASE("options are obeyed, and quoted text stays as it is") {
  const CapturedWarnings warnings;
  CHECK(table_of(",text,label\nr1,good,pos\n", {.header = true}).names() == Names{"text", "label"});
  CHECK(table_of(",a,b\nr1,NA,NA\nr2,1,2\n").size() == 2);
  CHECK(table_of("x,,\n1,2,3\n4,5,6\n", {.header = false}).size() == 3);
  CHECK(table_of("a,b\n\" x\",1\n y ,2\n").column("a", gw::DType::string).to_vector<std::string>() ==
        Names{" x", "y"});
  CHECK(numbers_of("\" a\"\n\" 1.5 \"\n") == Reals{1.5});
  CHECK(warnings.messages.empty());
}

TEST_CASE("a last row that seems to be a total is a warning") {
  const CapturedWarnings warnings;
  const std::string text = "name,n\na,1\nb,2\nTotal:,3\n";
  CHECK(table_of(text, {.skip_last_lines = 1}).size() == 2);
  CHECK(table_of("kind,n\nsum,1\nmean,2\nsum,3\n").size() == 3);
  CHECK(warnings.messages.empty());
  CHECK(table_of(text).size() == 3);
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("line 4") && says("'skip_last_lines'"));
}

TEST_CASE("each refusal names the option that gives a way in") {
  const std::string footer = "a,b\n1,2\n3,4\nSource: a survey\n\n";
  CHECK_THAT(problem_of(footer), says("'skip_last_lines'"));
  CHECK(numbers_of(footer, {.skip_last_lines = 1}) == Reals{1, 2, 3, 4});

  CHECK_THAT(error_of([] { table_of("n,n\n1,2\n").column("n"); }), says("'names'"));
  CHECK(table_of("n,n\n1,2\n", {.names = {"p", "q"}}).column("q").item<int>() == 2);
  CHECK(numbers_of("n,n\n1,2\n") == Reals{1, 2});

  const std::string escaped = "a,b\n\"say \\\"hi\\\", \\\\\",1\n";
  CHECK_THAT(problem_of(escaped), says("'escape'"));
  CHECK(table_of(escaped, {.escape = '\\'}).column("a", gw::DType::string).item<std::string>() ==
        "say \"hi\", \\");

  const std::string gap = "a,b\nx,1\n,2\n";
  CHECK_THAT(error_of([&] { table_of(gap).classes("a"); }), says("'fill_class'"));
  CHECK(table_of(gap, {.fill_class = "unknown"}).classes("a").names == Names{"unknown", "x"});
}

TEST_CASE("classes that look like one word spelled twice are a warning") {
  const auto warnings_for = [](const std::string& first, const std::string& second) {
    const CapturedWarnings warnings;
    CHECK(table_of("n,kind\n1," + first + "\n2," + second).classes("kind").names.size() == 2);
    return warnings.messages.size();
  };
  for (const char* second : {"Café", "café.", "\"café \"", "cafe\u0301", "ｃａｆé"})
    CHECK(warnings_for("café", second) == 1);
  CHECK(warnings_for("1", "1.0") == 1);
  CHECK(warnings_for("café", "cafè") == 0);
  CHECK(warnings_for("猫", "犬") == 0);
}
