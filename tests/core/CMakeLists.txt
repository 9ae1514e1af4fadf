gradweave_test(core LINKS gradweave::core SOURCES
  tensor_test.cc)
