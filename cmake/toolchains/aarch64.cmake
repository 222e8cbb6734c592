# Builds for aarch64 against the libraries of tools/aarch64-sysroot, and runs the tests under qemu-user.
get_filename_component(sysroot ${CMAKE_CURRENT_LIST_DIR}/../../build/sysroot ABSOLUTE)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_SYSROOT ${sysroot})
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_C_FLAGS_INIT -mbranch-protection=standard)
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${sysroot})
set(ENV{PKG_CONFIG_LIBDIR} ${sysroot}/usr/lib/aarch64-linux-gnu/pkgconfig)

# pauth-impdef signs return addresses with a hash that is quick to emulate.
# With glib's slice allocator, qemu can deadlock after a fork: https://gitlab.com/qemu-project/qemu/-/issues/285
set(SKUA_TEST_LAUNCHER env G_SLICE=always-malloc QEMU_LD_PREFIX=${sysroot} QEMU_CPU=max,pauth-impdef=on qemu-aarch64)
