# cmake -S . -B build -DCMAKE_PREFIX_PATH=FOLDER_OF_A_RELEASE && cmake --build build

cmake_minimum_required(VERSION 3.15)
project(classify C)
find_package(rulite 0.1 REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify rulite::rulite)

add_executable(classify-static classify.c)
target_link_libraries(classify-static rulite::static)
