find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED)

# They get a user's flags, and no compile commands for clang-tidy, so that a new warning or rule needs no edit here.
add_library(released_programs OBJECT programs/docs.cc programs/examples.cc programs/notes.cc programs/services.cc)
set_target_properties(released_programs PROPERTIES CXX_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
# In a namespace, main is an ordinary function that seems to lack its return.
target_compile_options(released_programs PRIVATE -O0 -Wno-return-type)
target_link_libraries(released_programs PRIVATE weft::app nlohmann_json::nlohmann_json OpenSSL::Crypto
                                                PostgreSQL::PostgreSQL weft::grpc weft::postgres weft::redis)
