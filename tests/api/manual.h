// The names that the manual's fragments use without declaring them. The fragments are compiled and never
// linked, so nothing here has a definition.
#pragma once

#include <gradweave/gradweave.h>

#include <cmath>
#include <iostream>

namespace gw = gradweave;

namespace manual {

extern gw::Graph g, graph;
extern gw::Output a, b, x, y, guess, images, keep_prob, logits, loss, out, summaries;
extern gw::Variable table, w;
extern gw::Node train;
extern gw::Adam opt;
extern gw::Session session;
extern gw::Feeds feeds;
extern gw::Profile profile;
extern gw::Saver saver;
extern gw::summary::Writer writer;
extern gw::ImageSet mnist;
extern gw::Tensor activations, batch, pictures;
extern std::vector<std::string> marks, names, words;
extern int64_t epoch, step, steps;
gw::Feeds feeds_for(int64_t step);

// Where a page means something else by a name.
namespace data {
extern gw::Tensor x, y;
extern gw::Dataset train;
}  // namespace data

namespace from_tensorflow {
extern gw::Variable step;
extern std::vector<gw::Variable> var_list;
}  // namespace from_tensorflow

namespace training {
extern gw::ImageSet data;
}

}  // namespace manual
