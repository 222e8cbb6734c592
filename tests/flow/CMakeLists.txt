if(NOT TARGET flow_memory_test)
    return()
endif()

# This program counts the library's memory, and makes its requests fail at will.
foreach(call skua__alloc skua__free skua__alloc_lines skua__free_lines skua__alloc_aligned skua__free_aligned)
    target_link_options(flow_memory_test PRIVATE LINKER:--wrap=${call})
endforeach()
