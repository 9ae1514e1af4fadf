gradweave_room(ops EXCEPT kernels USES core)
target_compile_options(gradweave_ops PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

add_subdirectory(src/kernels)
