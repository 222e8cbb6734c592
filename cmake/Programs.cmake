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

# skua_fftw exists if FFTW does. Its threads library has no pkg-config file.
pkg_check_modules(skua_fftw3 QUIET IMPORTED_TARGET fftw3>=3.3.9)
find_library(SKUA_FFTW_THREADS fftw3_threads HINTS ${skua_fftw3_LIBRARY_DIRS})
if(skua_fftw3_FOUND AND SKUA_FFTW_THREADS)
    add_library(skua_fftw INTERFACE)
    target_link_libraries(skua_fftw INTERFACE ${SKUA_FFTW_THREADS} PkgConfig::skua_fftw3 m)
endif()
