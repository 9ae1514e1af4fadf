find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

gradweave_room(data USES core)
target_include_directories(gradweave_data SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
# Objects of their own, so that a program without a model does not link the encoder.
file(GLOB encoding_sources CONFIGURE_DEPENDS src/encoding/*.cc src/text/words.cc)
set_source_files_properties(${encoding_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(gradweave_data PRIVATE JPEG::JPEG PNG::PNG Threads::Threads ZLIB::ZLIB)
target_compile_options(gradweave_data PRIVATE -fopenmp-simd $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)

# Objects of their own, so that a program which reads no pictures links neither them nor libjpeg.
file(GLOB picture_sources CONFIGURE_DEPENDS src/images/pictures/*.cc)
set_source_files_properties(${picture_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
