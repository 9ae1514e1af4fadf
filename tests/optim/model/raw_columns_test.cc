#include <fstream>

#include "models.h"

namespace {

using Words = std::vector<std::string>;

gw::Dataset table_of(const std::string& text) {
  const TempFolder folder;
  std::ofstream(folder / "table.csv") << text;
  return gw::read_csv(folder / "table.csv", {.header = true}).dataset();
}

Reals encoded_rows(const gw::Encoder& encoder, const std::string& text) {
  return encoder(table_of(text)).column("encoded").to_vector<float>();
}

const std::string pets = "age,kind,sold\n1,cat,no\n3,dog,yes\nNA,cat,no\n,?,yes\n";

gw::Model pet_model(const gw::Encoder& encoder) {
  gw::Sequential model(encoder, {gw::Dense(1)});
  model.compile(gw::Adam({.learning_rate = 0.1}), gw::loss::binary_cross_entropy(), {gw::metric::accuracy()});
  return model;
}

}  // namespace

TEST_CASE("an encoder fills and scales numbers, and has a place for unknown categories") {
  const gw::Encoder encoder(table_of(pets), {.targets = {"sold"}});
  CHECK(encoder.vocabulary("kind") == Words{"[UNK]", "cat", "dog", "?"});
  CHECK(encoder.vocabulary("sold") == Words{"no", "yes"});
  CHECK(encoder(table_of(pets)).column("sold").to_vector<int>() == std::vector{0, 1, 0, 1});
  CHECK(encoded_rows(encoder, "KIND,extra,Age\ndog,x,5\nfox,y,\n,z,1\n") ==
        Reals{3, 0, 0, 1, 0, /**/ 0, 1, 0, 0, 0, /**/ -1, 0, 0, 0, 1});
  const gw::Encoder filled(table_of(pets), {.ignore = {"kind", "sold"}, .fill = {{"age", 10}}});
  CHECK(encoded_rows(filled, "age,x\nNA,1\n") == Reals{8});
}

TEST_CASE("scaling loses nothing to a large mean, and a constant column stays finite") {
  const gw::Dataset data{{"x", gw::Tensor::of<double>({2, 2}, {1.7e12, 5, 1.7e12 + 2, 5})}};
  CHECK(gw::Encoder(data, {})(data).column("encoded").to_vector<float>() == Reals{-1, 0, 1, 0});
}

TEST_CASE("a category is the same whether a file shows it among words or among numbers") {
  const gw::Encoder encoder(table_of("code,y\n007,1\nA,1\nA,1\nA,1\n2.50,1\n2.50,1\n"),
                            {.targets = {"y"}, .categories = {"code"}});
  CHECK(encoded_rows(encoder, "code,y\n007,1\n2.50,1\n") == Reals{0, 0, 0, 1, /**/ 0, 0, 1, 0});
  const gw::Dataset ids = table_of("id,y\n90071992547409921,0\n90071992547409922,1\n");
  CHECK(gw::Encoder(ids, {.targets = {"y"}, .categories = {"id"}}).vocabulary("id").size() == 3);
}

TEST_CASE("texts become padded word numbers, in any script") {
  const gw::Dataset data = table_of("a,b\n\"Été, été; ÉTÉ-the\",x\nThe end,y z\n");
  const gw::Encoder encoder(data, {.texts = {"a", "b"}, .max_words = 2});
  CHECK(encoder.vocabulary("a") == Words{"", "[UNK]", "été", "the"});
  CHECK(encoder(data).names() == Words{"words", "words_1"});
  CHECK(encoder(data).column("words").to_vector<int>() == std::vector{2, 2, 2, 3, /**/ 3, 1, 0, 0});
  CHECK_THAT(error_of([&] { gw::Sequential(encoder, {gw::Dense(1)}); }), says("Model::from_inputs"));
}

TEST_CASE("an encoder does not guess where a column is in doubt") {
  const auto problem = [](const std::string& text, const gw::EncoderOptions& options = {}) {
    return error_of([&] { const gw::Encoder encoder(table_of(text), options); });
  };
  CHECK_THAT(problem("a,b\n1,1\n2,1\n3 kg,1\n"),
             says("column 'a': it holds mostly numbers, but also '3 kg'"));
  std::string names = "name,b\n";
  for (int row = 0; row < 60; ++row) names += "person " + std::to_string(row) + ",1\n";
  CHECK_THAT(problem(names), says("column 'name': most of its values differ"));
  CHECK_THAT(problem(pets, {.targets = {"kind"}}), says("'?' may be a gap"));
  CHECK_THAT(problem(pets, {.targets = {"price"}}), says("no column 'price'; it has 'age'"));
  CHECK_THAT(problem(pets, {.fill = {{"kind", 0}}}), says("is for features that are numbers"));
  CHECK_THAT(problem(pets, {.ignore = {"age"}, .texts = {"age"}}), says("listed twice"));
  CHECK_THAT(problem(pets, {.ignore = {"age", "kind", "sold"}}), says("neither a target nor ignored"));
}

TEST_CASE("a saved model takes raw columns, and refuses what it cannot encode") {
  const TempFolder folder;
  const gw::Dataset data = table_of(pets);
  gw::Model model = pet_model(gw::Encoder(data, {.targets = {"sold"}}));
  model.fit(data, {.epochs = 30, .verbose = false});
  CHECK(model.evaluate(data).at("accuracy") == 1);
  const std::filesystem::path file = folder / GENERATE("model.pb", "model.pbtxt", "model.onnx");
  gw::export_graph(model.freeze(), file);

  const gw::Model served = gw::Model::from_frozen(gw::import_graph(file));
  CHECK(served.encoder().vocabulary("sold") == Words{"no", "yes"});
  CHECK(served.predict(data.select({"kind", "age"})).to_vector<float>() ==
        model.predict(data).to_vector<float>());
  CHECK_THAT(error_of([&] { served.predict(data.select({"age"})); }), says("no column 'kind'"));
  CHECK_THAT(error_of([&] {
               served.predict(gw::Tensor(gw::DType::float32, {1, 5}));
             }),
             says("takes raw columns"));
  CHECK_THAT(error_of([&] { served.predict(table_of("age,kind\n1,cat\nold,cat\n")); }),
             says("row 1 ") && says("column 'age': 'old' is neither"));
  CHECK_THAT(error_of([&] { model.evaluate(table_of("age,kind,sold\n1,cat,maybe\n")); }),
             says("'maybe' is none of the classes"));
  CHECK_THAT(error_of([&] { model.evaluate(data.select({"age", "kind"})); }), says("no column 'sold'"));
}

TEST_CASE("weights are not loaded behind another encoder, and a log directory gives the right one") {
  const TempFolder folder;
  const gw::Dataset data = table_of(pets);
  const gw::FitOptions logged{.logdir = folder.path(), .verbose = false};
  gw::Model first = pet_model(gw::Encoder(data, {.targets = {"sold"}}));
  first.fit(data, logged);
  gw::Model other = pet_model(gw::Encoder(data, {.targets = {"sold"}, .fill = {{"age", 0}}}));
  CHECK_THAT(error_of([&] { other.load_weights(folder.path()); }), says("other data or options"));
  CHECK_THAT(error_of([&] { other.fit(data, logged); }), says("other data or options"));

  const std::optional<gw::Encoder> saved = gw::Encoder::of(gw::import_graph(folder / "train"));
  REQUIRE(saved);
  gw::Model same = pet_model(*saved);
  same.load_weights(folder.path());
  CHECK(same.evaluate(data) == first.evaluate(data));
}

TEST_CASE("a table and a text train several outputs, with weights for the rows") {
  const gw::Dataset data =
      table_of("price,note,w,size,sold\n1,bad one,1,1,no\n3,good,2,2,yes\n2,good one,0,9,no\n");
  const gw::Encoder encoder(data, {.targets = {"sold", "price"}, .ignore = {"w"}, .texts = {"note"}});
  gw::Model model =
      gw::Model::with_outputs(encoder.inputs(gw::Graph()), [](const std::vector<gw::Output>& in) {
        const gw::Output both = gw::concat({in[0], gw::Flatten()(gw::Embedding(5, 2)(in[1]))}, 1);
        return std::vector<gw::NamedTensor>{{"price", gw::Dense(1, {}, "price")(both)},
                                            {"sold", gw::Dense(2, {}, "sold")(both)}};
      });
  model.compile_outputs(gw::Adam({.learning_rate = 0.05}),
                        {{.output = "price", .loss = gw::loss::mean_squared_error(), .row_weights = "w"},
                         {"sold", gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()}}});
  model.fit(data, {.epochs = 200, .verbose = false});
  CHECK(model.evaluate(data).at("sold_accuracy") == 1);
  CHECK(model.predict_outputs(data.select({"note", "size"})).at("price").to_vector<float>()[1] ==
        Approx(3).margin(0.01));
}

TEST_CASE("a frozen model keeps its encoder, whichever of the inputs it reads") {
  const gw::Dataset data = table_of("size,note\n1,a b\n2,b\n");
  const gw::Model model = gw::Model::from_inputs(gw::Encoder(data, {.texts = {"note"}}).inputs(gw::Graph()),
                                                 [](const std::vector<gw::Output>& in) { return in[1]; });
  CHECK(gw::Model::from_frozen(model.freeze()).predict(data).to_vector<int>() == std::vector{3, 2, 2, 0});
}

TEST_CASE("predicting passes over blank targets, and warns once of a category in another spelling") {
  const gw::Encoder encoder(table_of("n,sex,kind\n1,female,a\n2,male,b\n"), {.targets = {"kind"}});
  const gw::Sequential model(encoder, {gw::Dense(2)});
  const CapturedWarnings warnings;
  CHECK(model.predict(table_of("n,sex,kind\n1,male,\n2,other,?\n")).shape() == gw::Shape{2, 2});
  CHECK(warnings.messages.empty());
  for (int time = 0; time < 2; ++time) model.predict(table_of("n,sex\n1,Female\n2,MALE\n"));
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("'Female'") && says("looks like 'female'"));
}

TEST_CASE("categories that look like numbers with a unit, or like one another, are a warning") {
  const auto warning = [](const std::string& cells, const gw::EncoderOptions& options = {}) {
    const gw::Dataset data = table_of("a\n" + cells);
    const CapturedWarnings warnings;
    const gw::Encoder encoder(data, options);
    return warnings.messages.empty() ? "" : warnings.messages[0];
  };
  CHECK_THAT(warning("$1\n-$2.5\nNA\n$30\n"), says("numbers with a unit"));
  CHECK_THAT(warning("1 kg\n2 kg\n3 kg\n"), says("numbers with a unit"));
  CHECK_THAT(warning("Oslo\noslo\n"), says("look like one"));
  CHECK_THAT(warning("250.1\nV45\n250.10\n", {.categories = {"a"}}), says("are one number"));
  CHECK(warning("1 kg\n2 kg\n3 kg\n", {.categories = {"a"}}).empty());
  CHECK(warning("1st\n2nd\n3rd\n").empty());
  CHECK(warning("A3\nA4\nA5\n").empty());
  // The first ends inside a letter.
  const gw::Dataset cut{{"a", gw::Tensor::of({2}, std::vector<std::string>{"a\xEF\xBC", "b"})}};
  CHECK(gw::Encoder(cut, {}).vocabulary("a").size() == 3);
}
