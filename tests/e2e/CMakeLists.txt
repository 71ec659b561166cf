add_executable(shop ledger.cc shop.cc)
add_executable(ordinary ordinary.cc)
add_executable(hoarder hoarder.cc)
foreach(program shop ordinary hoarder)
  weft_configure(${program})
  weft_build_quickly(${program})
  target_link_libraries(${program} PRIVATE weft::app)
endforeach()

# The system's Python comes first, since that is where scripts/setup puts pytest.
find_program(WEFT_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
if(WEFT_SANITIZE)
  # These check a script, names, a page's JavaScript, or a likeness to another program, which are the same in every
  # build. A sanitizer takes crashes and malloc over.
  set(unsanitized browser commands comparison crashes file_times layers leaked_memory memory metrics_docs openapi page
                  proxy_paths released)
  list(JOIN unsanitized | unsanitized)
  list(FILTER files EXCLUDE REGEX "/test_(${unsanitized})\\.py$")
endif()
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "e2e_\\1" name ${file})
  add_test(NAME ${name} COMMAND ${WEFT_PYTHON} -B -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
                                          "E2E_BUILD_DIR=${PROJECT_BINARY_DIR};E2E_SANITIZER=${WEFT_SANITIZE}")
endforeach()
# It measures throttling, in a cgroup whose weight would starve any other test.
set_tests_properties(e2e_quota PROPERTIES RUN_SERIAL ON)

if(NOT WEFT_SANITIZE)
  add_test(NAME loadtest_driver COMMAND ${WEFT_PYTHON} -B -m pytest -q ${PROJECT_SOURCE_DIR}/tests/loadtest)
endif()
