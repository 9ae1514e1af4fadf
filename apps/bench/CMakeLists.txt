find_package(PNG REQUIRED)
find_package(Threads REQUIRED)

add_executable(gradweave_bench
  fit_overhead.cc
  growth.cc
  logging.cc
  main.cc
  peak.cc
  precision.cc
  recurrent.cc
  scaling.cc
  training.cc
  workloads.cc)
gradweave_configure(gradweave_bench)
set_property(SOURCE peak.cc PROPERTY COMPILE_OPTIONS -O2 -ffp-contract=fast -Wno-psabi)
target_link_libraries(gradweave_bench PRIVATE gradweave_demo_support CLI11::CLI11 PNG::PNG Threads::Threads)
