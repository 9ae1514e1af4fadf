find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

gradweave_room(data USES core)
target_include_directories(gradweave_data SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_link_libraries(gradweave_data PRIVATE Threads::Threads ZLIB::ZLIB)
target_compile_options(gradweave_data PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
