// Branches, loops, and the ops whose shapes depend on their data.
#include <algorithm>

#include "cases.h"

namespace cases {
namespace {

using Outputs = std::vector<Output>;

Array list_of(const Doubles& values) { return {{std::ssize(values)}, values}; }

/// state = tanh(state * gain + row), for `steps` rows. Gives the last state and all states squared.
std::vector<Array> recurrence(const Array& start, const Array& rows, const Array& gain, bool reverse,
                              int64_t steps) {
  Array state = start, all = generate({steps, rows.dims[1]}, [](const Index&) { return 0.0; });
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t step = reverse ? steps - 1 - done : done;
    state = generate(state.dims, [&](const Index& i) {
      return std::tanh(state[i] * gain[i] + rows[{step, i[0]}]);
    });
    std::ranges::copy((state * state).values, all.values.begin() + step * rows.dims[1]);
  }
  return {state, all};
}

void add_loops(Table& table) {
  for (const bool reverse : {false, true}) {
    table.add({reverse ? "scan in reverse" : "scan",
               [=](Tensors x) {
                 const auto step = [&](Tensors state, Tensors rows) {
                   const Output next = gw::tanh(state[0] * x[2] + rows[0]);
                   return gw::ScanStep{{next}, {gw::square(next)}};
                 };
                 const gw::ScanResult done = gw::scan(step, {x[0]}, {x[1]}, {.reverse = reverse});
                 return Outputs{done.state[0], done.stacked[0]};
               },
               [=](Arrays x) { return recurrence(x[0], x[1], x[2], reverse, x[1].dims[0]); },
               {{real({3}), real({4, 3}), real({3})}, {real({2}), real({1, 2}), real({2})}}});
  }
  table.add({"scan with a product and a look-up",
             [](Tensors x) {
               const auto step = [&](Tensors state, Tensors rows) {
                 return gw::ScanStep{{gw::tanh(gw::matmul(state[0], x[1]) + gw::gather(x[2], rows[0]))}};
               };
               return gw::scan(step, {x[0]}, {x[3]}).state[0];
             },
             [](Arrays x) {
               Array state = x[0];
               for (int64_t step = 0; step < x[3].dims[0]; ++step) {
                 const Array sums = product(state, x[1]);
                 state = generate(state.dims, [&](const Index& i) {
                   return std::tanh(sums[i] + x[2][{std::lround(x[3][{step, i[0]}]), i[1]}]);
                 });
               }
               return state;
             },
             {{real({2, 3}), real({3, 3}, -1, 1), real({4, 3}), ints({3, 2}, 0, 4)},
              {real({2, 3}), real({3, 3}), real({4, 3}), ints({0, 2})}},
             3,
             Needs::rank});
  table.add({"scan that stops early",
             [](Tensors x) {
               const auto step = [&](Tensors state, Tensors rows) {
                 const Output next = gw::tanh(state[0] * x[2] + rows[0]);
                 return gw::ScanStep{{next, state[1] + 1}, {gw::square(next)}, gw::less(state[1] + 1, x[3])};
               };
               const gw::ScanResult done = gw::scan(step, {x[0], number(x[0], 0)}, {x[1]});
               return Outputs{done.state[0], done.stacked[0]};
             },
             [](Arrays x) { return recurrence(x[0], x[1], x[2], false, 2); },
             {{real({3}), real({5, 3}), real({3}), given({}, {2}, DType::int32)}}});
  table.add({"while_loop with a branch and a loop in it",
             [](Tensors x) {
               const auto twice = [&](const Output& start) {
                 const auto step = [&](Tensors state, Tensors) { return gw::ScanStep{{state[0] * x[1]}}; };
                 return gw::scan(step, {start}, {}, {.steps = number(start, 2)}).state;
               };
               const auto body = [&](Tensors state) {
                 const Output next = gw::cond(
                     gw::equal(gw::floor_mod(state[0], 2), 0), [&] { return twice(state[1]); },
                     [&] { return Outputs{gw::sin(state[1]) + x[1]}; })[0];
                 return Outputs{state[0] + 1, next};
               };
               return gw::while_loop([&](Tensors state) { return gw::less(state[0], x[2]); }, body,
                                     {number(x[0], 0), x[0]})[1];
             },
             [](Arrays x) {
               Array state = x[0];
               for (int step = 0; step < x[2].values[0]; ++step)
                 state = step % 2 == 0 ? state * x[1] * x[1]
                                       : map(state, [](double value) { return std::sin(value); }) + x[1];
               return state;
             },
             {{real({3}), real({3}, -1, 1), given({}, {3}, DType::int32)},
              {real({2}), real({2}), given({}, {0}, DType::int32)}},
             2});
  table.add(
      {"cond",
       [](Tensors x) {
         const Output shared = gw::exp(x[1]);
         return gw::cond(
             x[0],
             [&] {
               return Outputs{shared * x[1], x[2]};
             },
             [&] {
               return Outputs{shared, x[2] * shared};
             });
       },
       [](Arrays x) {
         const Array shared = map(x[1], [](double value) { return std::exp(value); });
         return x[0].values[0] != 0 ? std::vector{shared * x[1], x[2]} : std::vector{shared, x[2] * shared};
       },
       {{given({}, {1}, DType::boolean), real({3}), real({3})},
        {given({}, {0}, DType::boolean), real({3}), real({3})}}});
}

void add_selections(Table& table) {
  const Input flags = given({2, 3}, {0, 1, 0, 1, 0, 1}, DType::boolean);
  table.add({"where",
             [](Tensors x) { return gw::where(x[0]); },
             [](Arrays) {
               return Array{{3, 2}, {0, 1, 1, 0, 1, 2}};
             },
             {{flags}, {given({2, 3}, {0, -2, 0, 0.5, 0, NAN})}}});
  table.add({"boolean_mask",
             [](Tensors x) { return gw::square(gw::boolean_mask(gw::sin(x[0]), x[1])); },
             [](Arrays x) {
               return generate({3, 2}, [&](const Index& i) {
                 return std::pow(std::sin(x[0].values[(2 * i[0] + 1) * 2 + i[1]]), 2);
               });
             },
             {{real({2, 3, 2}), flags}}});
  table.add({"unique",
             [](Tensors x) {
               const gw::Unique found = gw::unique(x[0]);
               return Outputs{found.values, found.indices};
             },
             [](Arrays) {
               return std::vector{list_of({4, -1, 7}), list_of({0, 1, 0, 2, 1})};
             },
             {{given_ints({4, -1, 4, 7, -1})}, {given({5}, {4, -1, 4, 7, -1})}}});
  // The second box covers most of the best one, and the last has too low a score.
  table.add({"non_max_suppression",
             [](Tensors x) {
               return gw::non_max_suppression(x[0], x[1], 9, {.iou_threshold = 0.5, .score_threshold = 0.25});
             },
             [](Arrays) {
               return list_of({2, 0});
             },
             {{given({4, 4}, {0, 0, 1, 1, 4, 4, 6, 6.5, 6, 6, 4, 4, 8, 8, 9, 9}),
               given({4}, {0.5, 0.75, 1, 0.125})}}});
}

}  // namespace

void add_control(Table& table) {
  add_loops(table);
  add_selections(table);
}

}  // namespace cases
