install_wheels = custom_target('install_wheels',
  input: 'install_wheels.py',
  output: 'install_wheels.cpp',
  command: [embed, '@OUTPUT@', '@INPUT@'])

store_deps = [launcher_dep, policy_dep, dependency('libsodium', static: true)]
store_lib = static_library('store',
  'bundle_recipe.cpp',
  'digests.cpp',
  'image_recipe.cpp',
  'installer_job.cpp',
  'manifest.cpp',
  'node_recipe.cpp',
  'npm_lock.cpp',
  'pinning.cpp',
  'pip_lock.cpp',
  'preparation.cpp',
  'python_recipe.cpp',
  'seal.cpp',
  'signature.cpp',
  'store.cpp',
  'store_files.cpp',
  'stored_object.cpp',
  'tree_pack.cpp',
  'tree_unpack.cpp',
  install_wheels,
  dependencies: store_deps)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
