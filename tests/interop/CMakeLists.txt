gradweave_test_program(recipe_driver LINKS gradweave::gradweave SOURCES recipe_driver.cc recipe_ops.cc)
