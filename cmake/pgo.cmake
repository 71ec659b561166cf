# The two builds of profile-guided optimisation (PGO). scripts/train runs both in one directory, where GCC keeps
# each object's counts beside it.

set(WEFT_PGO "" CACHE STRING "The step of a profile-guided build, which scripts/train sets: generate or use")

if(NOT WEFT_PGO MATCHES "^(generate|use|)$")
  message(FATAL_ERROR "WEFT_PGO is '${WEFT_PGO}'. Use generate or use, or leave it empty.")
elseif(WEFT_PGO AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  message(FATAL_ERROR "A profile-guided build needs GCC.")
endif()

function(weft_guide_by_profile target)
  if(WEFT_PGO STREQUAL "generate")
    target_compile_options(${target} PRIVATE -fprofile-generate)
    target_link_options(${target} PUBLIC -fprofile-generate)
  elseif(WEFT_PGO STREQUAL "use")
    # Threads race on the counters, so the counts need correcting. Without partial training, code that the training
    # did not run would be optimised for size.
    target_compile_options(${target} PRIVATE -fprofile-use -fprofile-correction -fprofile-partial-training
                                             -Wno-missing-profile)
  endif()
endfunction()
