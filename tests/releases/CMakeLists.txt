# A folder holds programs that were written against one release, and files that it stored. Nothing in it is ever
# edited: if one of these tests fails, the library has broken its promise.
foreach(release IN ITEMS 0.1.0 0.2.0)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${release})
  file(GLOB sources ${folder}/*.cc)
  foreach(source IN LISTS sources)
    get_filename_component(stem ${source} NAME_WE)
    set(name release_${release}_${stem})
    gradweave_test_program(${name} LINKS gradweave::gradweave SOURCES ${source})
    add_test(NAME ${name} COMMAND ${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} ${folder}/stored)
  endforeach()
  add_test(NAME release_${release}_unchanged COMMAND sha256sum --check --quiet SHA256SUMS WORKING_DIRECTORY ${folder})
endforeach()
