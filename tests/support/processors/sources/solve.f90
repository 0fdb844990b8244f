program solve
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: n
  n = 40 + command_argument_count()
  allocate (a(n, n), b(n, n))
  call random_number(a)
  b = matmul(a, a) * 2 + a
  print *, sum(b)
end program
