# Link-time optimisation (LTO) that ends when a library is built.
#
# An ordinary LTO library holds bytecode. Only the compiler that wrote it can read it, and every program that links
# it compiles the whole library again. Here a partial link (-r) turns the bytecode into one object of machine code,
# which replaces the archive's contents. That needs GCC; other compilers optimise each source file or batch alone.

set(WEFT_USE_LTO OFF)
if(WEFT_LTO AND NOT WEFT_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize="
   AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT WEFT_USE_LTO LANGUAGES C CXX)
  if(NOT WEFT_USE_LTO)
    message(WARNING "This toolchain cannot do link-time optimisation, so weft will be somewhat slower.")
  endif()
endif()

# weft_optimise_library(TARGET)
#
# Optimises a static library across its source files. Call it in the directory that declares the library.
function(weft_optimise_library target)
  if(NOT WEFT_USE_LTO)
    return()
  endif()
  set(optimised $<NOT:$<CONFIG:Debug>>)
  set(archive $<TARGET_FILE:${target}>)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}$<CONFIG>.o)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  # Left alone, a partial link makes code for a shared library, in which GCC inlines no function that is exported.
  set(position $<IF:$<BOOL:$<TARGET_PROPERTY:${target},POSITION_INDEPENDENT_CODE>>,-fPIC,-fPIE>)
  # With several partitions, GCC makes file-local symbols global, and those of two libraries could clash.
  set(link ${CMAKE_CXX_COMPILER} ${position} ${flags} -r -nostdlib -flto -flto-partition=one -flinker-output=nolto-rel
           $<$<BOOL:${WEFT_WERROR}>:-Werror> -o ${object} $<TARGET_OBJECTS:${target}>)
  set(empty ${CMAKE_COMMAND} -E rm ${archive})
  set(refill ${CMAKE_AR} qcs ${archive} ${object})

  target_compile_options(${target} PRIVATE $<${optimised}:-flto>)
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "$<${optimised}:${link}>"
    COMMAND "$<${optimised}:${empty}>"
    COMMAND "$<${optimised}:${refill}>"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# weft_optimise_program(TARGET LIBRARY...)
#
# Optimises a program together with the given libraries, by linking their bytecode in place of their archives. GCC can
# then inline across libraries, which saves about a tenth of a request's instructions, for a much slower link.
function(weft_optimise_program target)
  if(NOT WEFT_USE_LTO)
    return()
  endif()
  set(optimised $<NOT:$<CONFIG:Debug>>)
  foreach(library IN LISTS ARGN)
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      target_sources(${target} PRIVATE $<${optimised}:$<TARGET_OBJECTS:${library}>>)
    endif()
  endforeach()
  target_link_options(${target} PRIVATE $<${optimised}:-flto=auto>)
endfunction()
