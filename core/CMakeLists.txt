find_package(OpenMP REQUIRED COMPONENTS CXX)

gradweave_room(core SOURCES
  src/attrs.cc
  src/cpu_budget.cc
  src/dtype.cc
  src/error.cc
  src/evaluate.cc
  src/executor.cc
  src/file.cc
  src/graph.cc
  src/graph_add.cc
  src/limits.cc
  src/memory.cc
  src/names.cc
  src/node.cc
  src/op.cc
  src/plan_cache.cc
  src/profile.cc
  src/session.cc
  src/session_store.cc
  src/shape.cc
  src/signature.cc
  src/sources.cc
  src/team.cc
  src/tensor.cc
  src/tensor_cast.cc
  src/plan/bind.cc
  src/plan/layout.cc
  src/plan/merge.cc
  src/plan/order.cc
  src/plan/plan.cc
  src/plan/program.cc
  src/plan/prune.cc
  src/plan/rewrite.cc
  src/plan/versions.cc)
target_link_libraries(gradweave_core PRIVATE OpenMP::OpenMP_CXX)
