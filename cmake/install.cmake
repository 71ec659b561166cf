# What `cmake --install` and `cpack` deliver: the program, the headers, the libraries and a CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries runtime http data app cgroup config log llhttp)
set(development_packages
    libboost-context${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev libcli11-dev libfmt-dev libjemalloc2
    libnghttp2-dev libsimdjson-dev libssl-dev libtomlplusplus-dev libwslay-dev libzstd-dev nlohmann-json3-dev zlib1g-dev)

get_target_property(llhttp_type weft_llhttp TYPE)
string(COMPARE EQUAL ${llhttp_type} INTERFACE_LIBRARY WEFT_USES_SYSTEM_LLHTTP)
if(WEFT_USES_SYSTEM_LLHTTP)
  list(APPEND development_packages libllhttp-dev)
endif()

if(TARGET weft_prometheus)
  set(WEFT_USES_SYSTEM_PROMETHEUS OFF)
  list(APPEND libraries prometheus)
else()
  set(WEFT_USES_SYSTEM_PROMETHEUS ON)
  list(APPEND development_packages prometheus-cpp-dev)
endif()

foreach(name IN LISTS libraries)
  set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS weft_${name} EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
# Each of these is loaded only where what it needs is installed.
set(WEFT_OPTIONAL_LIBRARIES "")
foreach(name postgres redis grpc)
  if(TARGET weft_${name})
    list(APPEND WEFT_OPTIONAL_LIBRARIES ${name})
    set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS weft_${name} EXPORT weft_${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT weft_${name} NAMESPACE weft:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
  endif()
endforeach()
install(TARGETS weft)
install(DIRECTORY runtime/include/ server/include/ data/include/ app/include/ TYPE INCLUDE)
install(FILES config/weft.toml TYPE DOC)
install(FILES scripts/weft-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)

# For a program that is built with a sanitizer.
set(source_dir ${CMAKE_INSTALL_DATADIR}/weft/source)
install(FILES CMakeLists.txt DESTINATION ${source_dir})
install(DIRECTORY app cmake config data handlers runtime server DESTINATION ${source_dir})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(staging_dir ${PROJECT_BINARY_DIR}/package)
configure_package_config_file(cmake/weftConfig.cmake.in ${staging_dir}/weftConfig.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS source_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staging_dir}/weftConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${package_dir})
install(FILES ${staging_dir}/weftConfig.cmake ${staging_dir}/weftConfigVersion.cmake cmake/allocator.cmake
              cmake/framing.cmake cmake/optional.cmake cmake/prometheus.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The weft developers")
set(CPACK_PACKAGE_DESCRIPTION "The weft program, with the headers and static libraries to build others like it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION httpd)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libhiredis-dev, libpq-dev, libprotobuf-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libjs-chart.js, libllhttp-dev | node-llhttp, libprotozero-dev")
list(JOIN development_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

# The development packages bring the shared libraries too, so these two tools only add exact versions.
find_program(WEFT_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(WEFT_FILE file)
if(WEFT_DPKG_SHLIBDEPS AND WEFT_FILE)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
