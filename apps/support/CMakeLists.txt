find_package(CURL REQUIRED)
find_package(ZLIB REQUIRED)
find_library(LIBMD md REQUIRED)
find_path(LIBMD_INCLUDE_DIR md5.h REQUIRED)

add_library(gradweave_app_support STATIC
  download.cc
  remote_file.cc)
gradweave_configure(gradweave_app_support)
target_include_directories(gradweave_app_support PUBLIC .. ${PROJECT_SOURCE_DIR}/core/internal)
target_include_directories(gradweave_app_support SYSTEM PRIVATE ${LIBMD_INCLUDE_DIR})
target_link_libraries(gradweave_app_support PUBLIC gradweave::data fmt::fmt PRIVATE CURL::libcurl ${LIBMD} ZLIB::ZLIB)

add_library(gradweave_demo_support STATIC
  corpus.cc
  flags.cc
  images.cc
  log_folder.cc
  stop_signal.cc
  training.cc)
gradweave_configure(gradweave_demo_support)
target_include_directories(gradweave_demo_support PUBLIC ${PROJECT_SOURCE_DIR}/optim/internal)
target_link_libraries(gradweave_demo_support PUBLIC gradweave::gradweave gradweave_app_support PRIVATE CLI11::CLI11)

add_library(gradweave_demo_pictures STATIC fine_tuning.cc mistakes.cc)
gradweave_configure(gradweave_demo_pictures)
target_link_libraries(gradweave_demo_pictures PUBLIC gradweave_demo_support)

# Apart from the rest, so that only the demos that use MPI load it.
add_library(gradweave_demo_ranks STATIC ranks.cc)
gradweave_configure(gradweave_demo_ranks)
target_link_libraries(gradweave_demo_ranks PUBLIC gradweave_demo_support)
if(TARGET gradweave::mpi)
  target_compile_definitions(gradweave_demo_ranks PRIVATE GRADWEAVE_HAS_MPI)
  target_link_libraries(gradweave_demo_ranks PRIVATE gradweave::mpi)
endif()
