# conda's GCC writes its own folder into everything that it links, where a library that is shipped must not look.
if(CMAKE_SCRIPT_MODE_FILE AND INSTEAD)
  file(RPATH_SET FILE ${LIBRARY} NEW_RPATH ${INSTEAD})
elseif(CMAKE_SCRIPT_MODE_FILE)
  file(RPATH_REMOVE FILE ${LIBRARY})
endif()

function(remove_rpath target)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:${target}> -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
endfunction()
