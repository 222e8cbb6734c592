find_library(http_parser_library http_parser REQUIRED)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

add_executable(http_server main.c connection.c request.c routes.c metrics.c counters.c)
target_link_libraries(http_server PRIVATE skua_program ${http_parser_library} PkgConfig::sqlite)
