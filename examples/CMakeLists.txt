function(weft_example name library)
  add_executable(example_${name} ${name}.cc)
  weft_configure(example_${name})
  weft_build_quickly(example_${name})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE ${library})
endfunction()

# A pattern replaces CTest's look at the exit status, so each one spans the whole output.
function(weft_example_test name pattern)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}" TIMEOUT 60)
endfunction()

weft_example(hello weft::http) # It serves, so tests/e2e runs it.
weft_example(uploads "weft::app;nlohmann_json::nlohmann_json;OpenSSL::Crypto") # tests/e2e runs it too.
weft_example(orders weft::app) # And this.
weft_example(grpc_echo "weft::app;weft::grpc") # And this.
weft_example(squares weft::runtime)
weft_example(race weft::runtime)

add_subdirectory(notes) # It is a project of its own, as a user's would be. tests/e2e runs it.
weft_configure(notes)
weft_build_quickly(notes)

add_subdirectory(starter) # It too, with its own test.
foreach(target starter starter_routes starter_test)
  weft_configure(${target})
  weft_build_quickly(${target})
endforeach()

weft_example_test(squares_example "^1\n4\n9\ntoo slow\n$" example_squares)
weft_example_test(race_example_ordered "^the answer is 42\n$" example_race ordered)
if(WEFT_SANITIZE STREQUAL "thread")
  weft_example_test(race_example_reported "ThreadSanitizer: data race.*race\\.cc" example_race)
endif()
