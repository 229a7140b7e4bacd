sandbox_deps = [protocol_dep, capng_dep]
sandbox_lib = static_library('sandbox',
  dependencies: sandbox_deps)
sandbox_dep = declare_dependency(link_with: sandbox_lib, dependencies: sandbox_deps)
