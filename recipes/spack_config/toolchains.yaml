# Make %intel mean icx, icpx and ifx. Spack reads %intel as this name, which is that of icc's
# package, and from version 1.2 it expands toolchains after that step and never inside a recipe.
toolchains:
  intel-oneapi-compilers-classic:
    - spec: "%c=intel-oneapi-compilers"
      when: "%c"
    - spec: "%cxx=intel-oneapi-compilers"
      when: "%cxx"
    - spec: "%fortran=intel-oneapi-compilers"  # setup.py leaves this out where there is no ifx
      when: "%fortran"
