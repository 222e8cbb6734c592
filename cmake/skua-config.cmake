# Defines skua::skua (shared) and skua::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

list(PREPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_dependency(UrcuBp)
list(POP_FRONT CMAKE_MODULE_PATH)

include(${CMAKE_CURRENT_LIST_DIR}/skua-targets.cmake)
