packer_deps = [protocol_dep]
packer_lib = static_library('packer',
  'entry.cpp',
  custom_target(input: 'install_wheels.py', output: 'install_wheels.cpp',
    command: [embed, '@OUTPUT@', '@INPUT@']),
  dependencies: packer_deps)
packer_dep = declare_dependency(link_with: packer_lib, dependencies: packer_deps)
