# The target `package` makes a .deb, and `package_source` a source archive.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The Skua authors" CACHE STRING "The maintainer named in the .deb")
set(CPACK_PACKAGE_DESCRIPTION "The shared and static libraries, with headers and files for CMake and pkg-config.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS liburcu-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libjemalloc-dev)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME skua-${PROJECT_VERSION})
# The patterns see whole paths, so they must not match the directories above the source.
string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" source_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES
    "^${source_pattern}/(build|\\.git|\\.mypy_cache)(/|$)" "/__pycache__(/|$)" "/perf\\.data[^/]*$" "/_CPack_Packages/")

include(CPack)
