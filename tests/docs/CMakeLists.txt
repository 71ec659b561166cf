# Compiles every ```cpp block of the README and the docs, so that none goes stale.
#
# A block is a whole program or file-scope declarations. All of them make one translation unit, with the
# includes first and each block in a namespace of its own. Errors point into the page.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(includes "")
set(blocks "")
set(count 0)
foreach(page IN LISTS pages)
  file(READ ${page} rest)
  set(line 1)
  while(TRUE)
    string(FIND "${rest}" "```cpp\n" start)
    if(start EQUAL -1)
      break()
    endif()
    math(EXPR start "${start} + 7")
    string(SUBSTRING "${rest}" 0 ${start} skipped)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(REGEX REPLACE "[^\n]" "" skipped "${skipped}")
    string(LENGTH "${skipped}" skipped)
    math(EXPR line "${line} + ${skipped}")

    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} block)
    string(REGEX MATCHALL "#include [^\n]*" found "${block}")
    list(APPEND includes ${found})
    string(REGEX REPLACE "#include [^\n]*" "" block "${block}")
    math(EXPR count "${count} + 1")
    string(APPEND blocks "namespace snippet_${count} {\n#line ${line} \"${page}\"\n${block}}\n")
  endwhile()
endforeach()

list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
file(CONFIGURE OUTPUT snippets.cc CONTENT "@includes@\n@blocks@" @ONLY)

add_library(doc_snippets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/snippets.cc)
weft_configure(doc_snippets)
# In a namespace, main is an ordinary function that seems to lack its return.
target_compile_options(doc_snippets PRIVATE -O0 -Wno-return-type)
target_link_libraries(doc_snippets PRIVATE weft::app weft::postgres weft::redis)
