# The libraries that only weft::postgres, weft::redis and weft::grpc need: weft_pq, weft_hiredis and weft_protobuf. A
# program that links none of those builds without them.

# weft_find_optional(NAME HEADER)
function(weft_find_optional name header)
  find_path(WEFT_${name}_INCLUDE ${header} PATH_SUFFIXES postgresql)
  find_library(WEFT_${name}_LIBRARY ${name})
  if(WEFT_${name}_INCLUDE AND WEFT_${name}_LIBRARY AND NOT TARGET weft_${name})
    add_library(weft_${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(weft_${name} PROPERTIES IMPORTED_LOCATION ${WEFT_${name}_LIBRARY}
                                                  INTERFACE_INCLUDE_DIRECTORIES ${WEFT_${name}_INCLUDE})
  endif()
endfunction()

weft_find_optional(pq libpq-fe.h)
weft_find_optional(hiredis hiredis/hiredis.h)
weft_find_optional(protobuf google/protobuf/message.h)
