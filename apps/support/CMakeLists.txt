find_package(CURL REQUIRED)
find_package(ZLIB REQUIRED)

add_library(gradweave_app_support STATIC
  download.cc
  md5.cc)
gradweave_configure(gradweave_app_support)
target_include_directories(gradweave_app_support PUBLIC ..)
target_link_libraries(gradweave_app_support PUBLIC gradweave::data fmt::fmt PRIVATE CURL::libcurl ZLIB::ZLIB)

add_library(gradweave_demo_support STATIC
  corpus.cc
  flags.cc
  images.cc
  log_folder.cc
  stop_signal.cc
  training.cc)
gradweave_configure(gradweave_demo_support)
target_link_libraries(gradweave_demo_support PUBLIC gradweave::gradweave gradweave_app_support PRIVATE CLI11::CLI11)
