target_sources(
  weft_http
  PRIVATE conditions.cc
          document_root.cc
          file_cache.cc
          file_response.cc
          files.cc
          media_type.cc
          precompressed.cc
          ranges.cc
          send_file.cc)
