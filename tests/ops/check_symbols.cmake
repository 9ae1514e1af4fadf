# Fails if a kernel object file has code that the linker could share with another instruction set, or a
# run-time initialiser. Takes NM, VARIANT and the list OBJECTS.
execute_process(COMMAND ${NM} --defined-only ${OBJECTS} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(LENGTH ${VARIANT} length)
if(NOT listing MATCHES "7kernels${length}${VARIANT}10fill_table")
  message(FATAL_ERROR "These are not the object files of ${VARIANT}: ${OBJECTS}")
endif()

string(REGEX MATCHALL " [TWi] [^\n]+|_GLOBAL__sub_I[^\n]+" shared "${listing}")
list(FILTER shared EXCLUDE REGEX "7kernels${length}${VARIANT}|gradweave_eigen_${VARIANT}|__clang_call_terminate")
if(shared)
  list(JOIN shared "\n" lines)
  message(FATAL_ERROR "The kernels for ${VARIANT} define code outside their own namespaces:\n${lines}")
endif()
