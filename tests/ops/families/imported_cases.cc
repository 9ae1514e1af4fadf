// Ops that have no builder: TensorFlow's graphs bring them in.
#include "cases.h"

namespace cases {
namespace {

Array vector_of(const Doubles& values) { return {{std::ssize(values)}, values}; }

void add_raw(Table& table, const char* type, const Reference& reference, const std::vector<Sample>& samples,
             int order = 3, const gw::Attrs& attrs = {}) {
  table.add({type, [=](Tensors x) { return raw(type, x, attrs); }, reference, samples, order});
}

void add_spellings(Table& table) {
  const std::vector<Sample> pairs{{real({3, 1}), positive({5})}, {ints({7}), ints({7}, 1, 4)}};
  add_raw(
      table, "Add", [](Arrays x) { return x[0] + x[1]; }, pairs);
  add_raw(table, "Div", [](Arrays x) { return x[0] / x[1]; }, {pairs[0]});
  add_raw(table, "Div", [](Arrays x) { return map(x[0] / x[1], [](double q) { return std::trunc(q); }); },
          {pairs[1]});
  add_raw(table, "MulNoNan",
          [](Arrays x) { return map(x[0], x[1], [](double a, double b) { return b == 0 ? 0 : a * b; }); },
          {pairs[0], {given({2}, {NAN, INFINITY}), given({2, 1}, {0, 1})}});
  add_raw(table, "Erfc", [](Arrays x) { return map(x[0], [](double value) { return std::erfc(value); }); },
          {{real({37}, -5, 5)}});
  add_raw(table, "BatchMatMul", [](Arrays x) { return product(x[0], x[1], true); },
          {{real({2, 4, 3}), real({2, 4, 5})}}, 3, {{"adj_x", true}});
  add_raw(table, "Snapshot", [](Arrays x) { return x[0]; }, {{real({3})}});
  add_raw(table, "IdentityN", [](Arrays x) { return x; }, {{real({3}), ints({2}), real({})}});
  add_raw(
      table, "PreventGradient", [](Arrays x) { return x[0]; }, {{real({3})}}, 0);
  add_raw(table, "Select",
          [](Arrays x) {
            return generate(x[1].dims, [&](const Index& i) {
              return x[0][x[0].rank() == 1 ? Index{i[0]} : i] != 0 ? x[1][i] : x[2][i];
            });
          },
          {{bools({4, 4}), real({4, 4}), real({4, 4})},
           {bools({4}), real({4, 4}), real({4, 4})},
           {bools({}), real({2}), real({2})}});
  add_raw(table, "OneHot",
          [](Arrays x) {
            return generate({3, 5}, [&](const Index& i) {
              return x[0][{i[1]}] == i[0] ? x[2].values[0] : x[3].values[0];
            });
          },
          {{ints({5}, 0, 3), given({}, {3}, DType::int32), real({}), real({})}}, 0, {{"axis", int64_t{0}}});
  table.add(
      {"SoftplusGrad",
       [](Tensors x) { return raw("SoftplusGrad", x); },
       [](Arrays x) { return map(x[0], x[1], [](double dy, double z) { return dy / (1 + std::exp(-z)); }); },
       {Sample(2, real({9}))}});
}

void add_shape_helpers(Table& table) {
  add_raw(table, "ShapeN",
          [](Arrays) {
            return std::vector{vector_of({2, 3}), vector_of({})};
          },
          {{real({2, 3}), real({})}}, 0, {{"out_type", DType::int64}});
  add_raw(table, "ListDiff",
          [](Arrays) {
            return std::vector{vector_of({7, 4}), vector_of({0, 2})};
          },
          {{given_ints({7, 1, 4, 3}), given_ints({3, 9, 1})}});
  add_raw(
      table, "Rank", [](Arrays x) { return scalar(x[0].rank()); }, {{real({2, 0, 3})}, {ints({})}}, 0);
  add_raw(table, "ConcatOffset",
          [](Arrays) {
            return std::vector{vector_of({0, 0}), vector_of({0, 3}), vector_of({0, 7})};
          },
          {{given({}, {-1}, DType::int32), given_ints({2, 3}), given_ints({2, 4}), given_ints({2, 1})}});
  table.add({"DynamicStitch",
             [](Tensors x) {
               return raw("DynamicStitch", {list(x[0], {2, 0}), number(x[0], 1), x[0], x[1]},
                          {{"N", int64_t{2}}, {"T", x[0].dtype()}});
             },
             [](Arrays x) {
               return generate({3, 4}, [&](const Index& i) {
                 return i[0] == 1 ? x[1][{i[1]}] : x[0][{i[0] == 0, i[1]}];
               });
             },
             {{real({2, 4}), real({4})}},
             1});
}

void add_pieces(Table& table) {
  const Input places = given({3, 2}, {1, 2, 0, 0, 1, 2}, DType::int32);
  const auto place_of = [](const Array& indices, const Index& i) {
    return Index{std::lround(indices[{i[0], 0}]), std::lround(indices[{i[0], 1}]), i[1]};
  };
  table.add({"GatherNd",
             [](Tensors x) { return raw("GatherNd", x); },
             [=](Arrays x) {
               return generate({x[1].dim(0), 4}, [&](const Index& i) { return x[0][place_of(x[1], i)]; });
             },
             {{real({2, 3, 4}), places}, {bools({2, 3, 4}), places}, {real({2, 3, 4}), ints({0, 2})}}});
  add_raw(
      table, "ScatterNd",
      [=](Arrays x) {
        return generate({2, 3, 4}, [&](const Index& target) {
          return sum(generate(x[1].dims, [&](const Index& i) {
                       return place_of(x[0], i) == target ? x[1][i] : 0;
                     }).values);
        });
      },
      {{places, real({3, 4}), given_ints({2, 3, 4})}, {ints({0, 2}), ints({0, 4}), given_ints({2, 3, 4})}});
  table.refuse({"the index at position 1 is 2, outside the valid range [0, 2)",
                [](Tensors x) { return raw("GatherNd", x); },
                {real({2, 2}), places},
                true});
  table.refuse({"more coordinates", [](Tensors x) { return raw("GatherNd", x); }, {real({2}), places}});
}

void add_assertions(Table& table) {
  const Build asserted = [](Tensors x) {
    const gw::Graph graph = x[0].graph();
    const Output holds = gw::reduce_all(gw::greater(x[0], 0));
    const gw::Node check =
        graph.add(gw::builtin_op("Assert"), {holds, gw::constant(graph, gw::Tensor::scalar("x is")), x[0]});
    const gw::Scope after = graph.control_dependencies({check});
    return gw::identity(x[0]);
  };
  table.add({"Assert", asserted, [](Arrays x) { return x[0]; }, {{positive({3})}}});
  table.refuse({"the condition does not hold: \"x is\" [1, -2]", asserted, {given_ints({1, -2})}, true});
}

void add_fused_batch_norm(Table& table) {
  const Sample sample{real({2, 3, 2, 5}, 1, 5), real({5}), real({5}), real({5}), positive({5})};
  const auto normalised = [](Arrays x, const Array& centre, const Array& spread) {
    return (x[0] - centre) / map(spread, [](double value) { return std::sqrt(value + 0.125); }) * x[1] + x[2];
  };
  for (const bool training : {true, false}) {
    table.add({training ? "FusedBatchNormV3 in training" : "FusedBatchNormV3",
               [=](Tensors x) {
                 return raw("FusedBatchNormV3", x, {{"epsilon", 0.125}, {"is_training", training}})[0];
               },
               [=](Arrays x) {
                 return training ? normalised(x, reduce(x[0], {0, 1, 2}, true, mean),
                                              reduce(x[0], {0, 1, 2}, true, variance))
                                 : normalised(x, x[3], x[4]);
               },
               {sample}});
  }
}

void add_rare_functions(Table& table) {
  using Function = double (*)(double);
  for (const auto& [type, function] : std::vector<std::pair<const char*, Function>>{{"Tan", ::tan},
                                                                                    {"Asin", ::asin},
                                                                                    {"Acos", ::acos},
                                                                                    {"Atan", ::atan},
                                                                                    {"Sinh", ::sinh},
                                                                                    {"Cosh", ::cosh},
                                                                                    {"Asinh", ::asinh},
                                                                                    {"Acosh", ::acosh},
                                                                                    {"Atanh", ::atanh}}) {
    add_raw(table, type, [function = function](Arrays x) { return map(x[0], function); },
            {{function == Function{::acosh} ? real({2, 5}, 1.5, 4) : real({2, 5}, -0.8, 0.8)}});
  }
  const auto add_bitwise = [&](const char* type, const std::function<int(int, int)>& combine) {
    add_raw(table, type,
            [=](Arrays x) {
              return map(x[0], x[1], [&](double a, double b) {
                return combine(static_cast<int>(a), static_cast<int>(b));
              });
            },
            {{ints({3, 1}, -999, 999), ints({4})},
             {ints({5}, 0, 256, DType::uint8), ints({}, 0, 256, DType::uint8)}});
  };
  add_bitwise("BitwiseAnd", std::bit_and());
  add_bitwise("BitwiseOr", std::bit_or());
  add_bitwise("BitwiseXor", std::bit_xor());
  add_raw(table, "EnsureShape", [](Arrays x) { return x[0]; }, {{real({2, 3})}}, 3,
          {{"shape", gw::Shape{gw::any, 3}}});
}

void add_tensor_scatters(Table& table) {
  const auto add = [&](const char* type, const Doubles& rows,
                       const std::function<double(double, double)>& combine) {
    const auto reference = [=](Arrays x) {
      Array result = x[0];
      for (size_t place = 0; place < x[2].values.size(); ++place) {
        double& element = result.values[static_cast<size_t>(rows[place / 2]) * 2 + place % 2];
        element = combine(element, x[2].values[place]);
      }
      return result;
    };
    add_raw(table, type, reference, {{real({4, 2}), given({3, 1}, rows, DType::int32), real({3, 2})}});
  };
  add("TensorScatterUpdate", {3, 0, 1}, [](double, double given) { return given; });
  add("TensorScatterMax", {3, 0, 3}, [](double old, double given) { return std::max(old, given); });
  add("TensorScatterMin", {3, 0, 3}, [](double old, double given) { return std::min(old, given); });
}

}  // namespace

void add_imported(Table& table) {
  add_rare_functions(table);
  add_tensor_scatters(table);
  add_spellings(table);
  add_shape_helpers(table);
  add_pieces(table);
  add_assertions(table);
  add_fused_batch_norm(table);
}

}  // namespace cases
