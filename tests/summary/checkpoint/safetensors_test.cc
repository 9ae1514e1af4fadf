#include <gradweave/ops/layers.h>
#include <gradweave/ops/recurrent.h>

#include "files.h"

namespace {

void write_raw_safetensors(const fs::path& path, const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  std::ofstream(path, std::ios::binary)
      << std::string(reinterpret_cast<const char*>(&length), 8) << header << data;
}

}  // namespace

TEST_CASE("safetensors give back what was saved, and half precision is widened") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Variable w = variable_of(g, "layer/w", vector_of({1.5, -2}));
  gw::Session session(g);
  gw::save_safetensors(session, folder / "model.safetensors");
  CHECK(gw::Checkpoint(folder / "").read("layer.w").to_vector<float>() == Floats{1.5, -2});
  for (const gw::DType dtype : {gw::DType::float16, gw::DType::bfloat16}) {
    session.set_value(w, vector_of({0, 0}));
    gw::write_safetensors(folder / "half.bin", {{"layer.w", vector_of({0.25, 3}).cast(dtype)}});
    gw::restore(session, gw::Checkpoint(folder / "half.bin"));
    CHECK(session.value(w).to_vector<float>() == Floats{0.25, 3});
  }
  CHECK_THAT(error_of([&] { gw::import_graph(folder / "model.safetensors"); }),
             says("has weights but no graph"));
  CHECK_THAT(error_of([&] {
               gw::write_safetensors(folder / "text", {{"a", gw::Tensor::scalar("b")}});
             }),
             says("cannot hold"));
}

TEST_CASE("a safetensors file that contradicts itself is refused by name") {
  const TempFolder folder;
  const auto error_for = [&](const std::string& header) {
    write_raw_safetensors(folder / "bad.safetensors", header, "12345678");
    return error_of([&] { gw::Checkpoint(folder / "bad.safetensors").read("a"); });
  };
  CHECK(error_for(R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})") == "(no error)");
  CHECK_THAT(error_for(R"({"a":{"dtype":"F32","shape":[3],"data_offsets":[0,12]}})"), says("cut short"));
  CHECK_THAT(error_for(R"({"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})"),
             says("do not fit F32 [3]"));
  CHECK_THAT(error_for(R"({"a":{"dtype":"F32","shape":[-2],"data_offsets":[0,8]}})"), says("-2 is no size"));
  CHECK_THAT(error_for(R"({"a":{"dtype":"F8_E4M3","shape":[8],"data_offsets":[0,8]}})"), says("is F8_E4M3"));
  CHECK_THAT(
      error_for(
          R"({"a":{"dtype":"U8","shape":[8],"data_offsets":[0,8]},"b":{"dtype":"U8","shape":[1],"data_offsets":[7,8]}})"),
      says("share the bytes"));
  CHECK_THAT(error_for("{\"a\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
             says("nests more than"));
  CHECK_THAT(error_for("{\"a\""), says("bad.safetensors"));
  std::ofstream(folder / "model.safetensors.index.json") << R"({"weight_map":{"a":"../bad.safetensors"}})";
  CHECK_THAT(error_of([&] { gw::Checkpoint(folder / ""); }), says("does not lie beside the index"));
}

TEST_CASE("PyTorch's GRU is not read with its gates swapped") {
  const TempFolder folder;
  gw::write_safetensors(folder / "gru.safetensors",
                        {{"gru.weight_ih_l0", gw::Tensor(gw::DType::float32, {12, 2})},
                         {"gru.weight_hh_l0", gw::Tensor(gw::DType::float32, {12, 4})},
                         {"other", gw::Tensor::scalar(1.0F)}});
  const gw::Graph g;
  gw::GRU(4, {}, "gru")(gw::fill(g, {1, 3, 2}, 1));
  gw::variable(g, "other", {}, gw::init::zeros());
  gw::Session session(g);
  const CapturedWarnings warnings;
  CHECK(gw::restore(session, gw::Checkpoint(folder / "gru.safetensors"),
                    {.partial = true, .from_pytorch = true})
            .restored == Names{"other"});
}
