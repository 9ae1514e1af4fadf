foreach(demo IN ITEMS fashion_sequential mnist_logreg mnist_summaries mnist_lenet word2vec)
  add_executable(${demo} ${demo}.cc)
  gradweave_configure(${demo})
  target_link_libraries(${demo} PRIVATE gradweave_demo_support)
endforeach()

foreach(demo IN ITEMS fashion_sequential mnist_lenet)
  target_link_libraries(${demo} PRIVATE gradweave_demo_ranks)
endforeach()
