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
    add_link_options(-Werror) # for the warnings of link-time optimisation
endif()

if(SKUA_SANITIZE)
    set(skua_sanitizer_flag -fsanitize=${SKUA_SANITIZE})
    add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fno-sanitize-recover=all>)
endif()

# Programs that use Skua get these too. A large frame that is not probed could jump over the guard of a task's stack,
# and a sanitizer must see the inline functions of the headers as well as the library.
set(skua_consumer_flags -fstack-clash-protection ${skua_sanitizer_flag})
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${skua_consumer_flags}>")
add_link_options(${skua_sanitizer_flag} LINKER:-z,noexecstack LINKER:-z,now)
