# Skua's side of tools/shape-study.
add_executable(skua_shapes main.c chan.c sync.c tasks.c)
target_link_libraries(skua_shapes PRIVATE bench_common bench_skua)
