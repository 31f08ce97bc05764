# CPack reads this for each kind of package. Without dpkg-shlibdeps it would make a .deb that depends on nothing.
if(CPACK_GENERATOR STREQUAL DEB)
  find_program(shlibdeps dpkg-shlibdeps)
  find_program(file_program file)
  if(NOT shlibdeps OR NOT file_program)
    message(FATAL_ERROR "A .deb needs the packages dpkg-dev and file; install them, or run cpack -G TGZ")
  endif()
endif()
