# Someone else's project, in the one language LANGUAGE. It gets Skua from GIT_URL, SUBDIRECTORY or an installation.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

if(GIT_URL)
    include(FetchContent)
    FetchContent_Declare(skua GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(skua)
elseif(SUBDIRECTORY)
    add_subdirectory(${SUBDIRECTORY} skua)
else()
    find_package(skua 0.1 REQUIRED)
endif()

set_source_files_properties(consumer.c PROPERTIES LANGUAGE ${LANGUAGE})
add_executable(with_shared consumer.c)
target_link_libraries(with_shared PRIVATE skua::skua)
add_executable(with_static consumer.c)
target_link_libraries(with_static PRIVATE skua::static)
