find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

gradweave_room(data USES core SOURCES
  src/arrays.cc
  src/batches.cc
  src/byte_stream.cc
  src/csv_layout.cc
  src/csv_numbers.cc
  src/csv_records.cc
  src/csv_table.cc
  src/dataset.cc
  src/dataset_steps.cc
  src/idx.cc
  src/idx_search.cc
  src/images.cc
  src/npy.cc
  src/npz.cc
  src/progress_bar.cc
  src/random.cc
  src/text.cc)
target_link_libraries(gradweave_data PRIVATE Threads::Threads ZLIB::ZLIB)
set_property(SOURCE src/dataset_steps.cc
             PROPERTY COMPILE_OPTIONS -fopenmp-simd $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
