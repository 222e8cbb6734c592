# Debian's flags with all of their hardening, and what other distributions add to them.
set(branch_protection -fcf-protection)
if(CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL aarch64)
    set(branch_protection -mbranch-protection=standard)
endif()

foreach(kind CPPFLAGS CFLAGS CXXFLAGS LDFLAGS)
    execute_process(COMMAND env DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get ${kind}
        OUTPUT_VARIABLE ${kind} OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
string(APPEND CPPFLAGS " -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -D_GLIBCXX_ASSERTIONS")

set(CMAKE_C_FLAGS_INIT "${CPPFLAGS} ${CFLAGS} ${branch_protection}")
set(CMAKE_CXX_FLAGS_INIT "${CPPFLAGS} ${CXXFLAGS} ${branch_protection}")
set(CMAKE_ASM_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_EXE_LINKER_FLAGS_INIT ${LDFLAGS})
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${LDFLAGS})
