# skua_program is what the examples, benchmarks and tests link: the static library and jemalloc.
# The library itself never links an allocator, and a sanitizer must keep its own.
find_package(PkgConfig REQUIRED)

add_library(skua_program INTERFACE)
target_link_libraries(skua_program INTERFACE skua::static m)

option(SKUA_PROGRAMS_USE_JEMALLOC "Link the examples, benchmarks and tests with jemalloc" ON)
if(SKUA_PROGRAMS_USE_JEMALLOC AND NOT SKUA_SANITIZE)
    pkg_check_modules(skua_jemalloc REQUIRED IMPORTED_TARGET jemalloc)
    target_link_libraries(skua_program INTERFACE PkgConfig::skua_jemalloc)
    # Skua's references to jemalloc are weak, which --as-needed does not count.
    target_link_options(skua_program INTERFACE LINKER:--no-as-needed)
endif()
