weft_test(misuse_test misuse_test.cc LIBRARIES weft::http)

# These only run the compiler, so a sanitizer would add nothing.
if(NOT WEFT_SANITIZE)
  add_test(NAME public_headers COMMAND ${WEFT_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(public_headers PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} TIMEOUT 300)
endif()
