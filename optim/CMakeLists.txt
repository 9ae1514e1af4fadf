gradweave_room(optim USES core ops data summary)

add_subdirectory(mpi)
