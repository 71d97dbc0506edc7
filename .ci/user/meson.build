# A user's project. The CI copies the examples beside this file, and names ringq in a wrap file.
project('user', 'c', 'cpp')
executable('hello', 'hello.c', dependencies: dependency('ringq'))
executable('logger', 'logger.cpp', dependencies: dependency('ringq-ffrt'))
