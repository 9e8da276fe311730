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
