find_package(CURL REQUIRED)
find_package(ZLIB REQUIRED)

add_library(gradweave_app_support STATIC
  download.cc
  md5.cc)
gradweave_configure(gradweave_app_support)
target_include_directories(gradweave_app_support PUBLIC ..)
target_link_libraries(gradweave_app_support PUBLIC gradweave::data fmt::fmt PRIVATE CURL::libcurl ZLIB::ZLIB)
