find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

gradweave_test(data LINKS gradweave::data PNG::PNG ZLIB::ZLIB SOURCES */*_test.cc)
gradweave_test_drivers()
