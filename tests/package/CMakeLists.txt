add_test(NAME installed_package COMMAND ${WEFT_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(installed_package PROPERTIES ENVIRONMENT E2E_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 300)
