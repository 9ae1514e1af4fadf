gradweave_room(ops EXCEPT kernels USES core)
target_compile_options(gradweave_ops PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
# Objects of their own, which only the programs that call them link.
set_source_files_properties(src/families/nn/resizing.cc src/layers/attention.cc src/layers/convolutions.cc
  src/layers/images.cc src/layers/pools.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(src/kernels)
