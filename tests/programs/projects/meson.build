project('sum', 'c', 'cpp', 'fortran')

foreach language, source : {'c': 'sum.c', 'cpp': 'sum.cpp', 'fortran': 'sum.f90'}
  executable('sum_' + language, source, dependencies: dependency('mpi', language: language))
endforeach
