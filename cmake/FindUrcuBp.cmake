# Finds the "bulletproof" flavour of liburcu, as UrcuBp::UrcuBp.
find_path(UrcuBp_INCLUDE_DIR urcu/urcu-bp.h)
find_library(UrcuBp_LIBRARY urcu-bp)
find_library(UrcuBp_COMMON_LIBRARY urcu-common)
mark_as_advanced(UrcuBp_INCLUDE_DIR UrcuBp_LIBRARY UrcuBp_COMMON_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(UrcuBp REQUIRED_VARS UrcuBp_LIBRARY UrcuBp_COMMON_LIBRARY UrcuBp_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Skua needs liburcu: the package liburcu-dev, or userspace-rcu-devel.")

if(UrcuBp_FOUND AND NOT TARGET UrcuBp::UrcuBp)
    add_library(UrcuBp::UrcuBp INTERFACE IMPORTED)
    target_include_directories(UrcuBp::UrcuBp INTERFACE ${UrcuBp_INCLUDE_DIR})
    target_link_libraries(UrcuBp::UrcuBp INTERFACE ${UrcuBp_LIBRARY} ${UrcuBp_COMMON_LIBRARY})
endif()
