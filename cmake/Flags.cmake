# How everything in this directory and below is compiled. None of it reaches a parent project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)

set(skua_warnings -Wall -Wextra -Wconversion -Wshadow -Wundef -Wvla -Wformat=2 -Wimplicit-fallthrough)
add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:${skua_warnings}>"
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-omit-frame-pointer>")
if(SKUA_WERROR)
    add_compile_options(-Werror)
endif()

# Code that runs on a task's stack must probe large frames, or one could jump over the guard.
set(skua_consumer_flags -fstack-clash-protection)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${skua_consumer_flags}>")

if(SKUA_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${SKUA_SANITIZE};-fno-sanitize-recover=all>")
    add_link_options(-fsanitize=${SKUA_SANITIZE})
endif()
add_link_options(LINKER:-z,noexecstack LINKER:-z,now)
