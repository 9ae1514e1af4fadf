find_package(ZLIB REQUIRED)

gradweave_test(data LINKS gradweave::data ZLIB::ZLIB SOURCES */*_test.cc)
gradweave_test_drivers()
