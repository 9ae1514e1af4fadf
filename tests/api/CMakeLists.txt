find_package(Threads REQUIRED)

gradweave_test(api LINKS gradweave::gradweave Threads::Threads SOURCES
  gan_test.cc
  physics_test.cc
  q_learning_test.cc
  sequence_test.cc
  serving_test.cc)
