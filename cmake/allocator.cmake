# weft_allocator gives a program jemalloc, whose counters tell weft what each request holds. It is installed with weft.
#
# It must be the shared library. Inlined, jemalloc would keep a thread's cache across a fiber's move to another thread.

option(WEFT_JEMALLOC "Link programs with jemalloc" ON)

if(NOT TARGET weft_allocator)
  add_library(weft_allocator INTERFACE IMPORTED GLOBAL)
  get_directory_property(weft_options COMPILE_OPTIONS)
  # A sanitizer brings an allocator of its own.
  if(WEFT_JEMALLOC AND NOT WEFT_SANITIZE AND NOT "${CMAKE_CXX_FLAGS} ${weft_options}" MATCHES
                                             "-fsanitize=[^ ;]*(address|leak|memory|thread)")
    find_library(WEFT_JEMALLOC_LIBRARY libjemalloc.so.2 REQUIRED)
    target_link_libraries(weft_allocator INTERFACE ${WEFT_JEMALLOC_LIBRARY})
  endif()
endif()
