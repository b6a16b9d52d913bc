# The ROS wheels export include folders of the machine that built them. This file drops those, and is
# passed as CMAKE_PROJECT_INCLUDE so that comp_ltl_interfaces stays an ordinary package.
function(drop_missing_include_folders)
  get_property(targets DIRECTORY PROPERTY IMPORTED_TARGETS)
  foreach(target IN LISTS targets)
    get_property(folders TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
    list(FILTER folders EXCLUDE REGEX "^/opt/(python|_internal)/|^/tmp/(pip-|build-env)")
    set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endforeach()
endfunction()

cmake_language(DEFER CALL drop_missing_include_folders)
