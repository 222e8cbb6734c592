pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)

add_executable(fetch main.c download.c)
target_link_libraries(fetch PRIVATE skua_program PkgConfig::curl)
