add_executable(classify_digit digits/classify_digit.cpp)
target_link_libraries(classify_digit PRIVATE spindle::spindle)

add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE spindle::spindle)
add_test(NAME Examples.Tour COMMAND tour)
set_tests_properties(Examples.Tour PROPERTIES PASS_REGULAR_EXPRESSION "46, 109.*f32.2,2.")
