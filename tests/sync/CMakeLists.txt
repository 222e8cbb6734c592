set(styles ${PROJECT_SOURCE_DIR}/bench/limiters)
target_sources(sync_styles_test PRIVATE ${styles}/atomic.c ${styles}/chan.c ${styles}/lock.c)
target_include_directories(sync_styles_test PRIVATE ${PROJECT_SOURCE_DIR}/bench)
