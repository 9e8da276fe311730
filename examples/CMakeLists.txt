add_executable(classify_digit digits/classify_digit.cpp)
target_link_libraries(classify_digit PRIVATE spindle::spindle)

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE spindle::spindle)
add_test(NAME Examples.Tour COMMAND tour)
set_tests_properties(Examples.Tour PROPERTIES PASS_REGULAR_EXPRESSION "46, 109.*f32.2,2.")

add_executable(classify_digit_c c/classify_digit.c)
set_target_properties(classify_digit_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(classify_digit_c PRIVATE spindle::c)
add_test(NAME Examples.C COMMAND classify_digit_c digits/digits.onnx digits/sample.npy
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Examples.C PROPERTIES PASS_REGULAR_EXPRESSION "It is a 2,")

add_executable(train_digits digits/train_digits.cpp)
target_link_libraries(train_digits PRIVATE spindle::spindle)
add_executable(train_digits_c c/train_digits.c)
set_target_properties(train_digits_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(train_digits_c PRIVATE spindle::c m)
foreach(program IN ITEMS train_digits train_digits_c)
  set(digits ${CMAKE_CURRENT_SOURCE_DIR}/digits)
  add_test(NAME Examples.${program} COMMAND ${program} ${digits} ${program}.sdfb)
  set_tests_properties(Examples.${program} PROPERTIES
                       FIXTURES_SETUP ${program} PASS_REGULAR_EXPRESSION "(9[7-9]|100)\\.[0-9]% of the held-out")
  add_test(NAME Examples.${program}.Run COMMAND spindle_cli run ${program}.sdfb --input image=${digits}/sample.npy)
  set_tests_properties(Examples.${program}.Run PROPERTIES FIXTURES_REQUIRED ${program})
endforeach()
