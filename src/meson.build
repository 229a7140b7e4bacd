# One static library per folder: what a role may call is what its library depends on.
source_root = include_directories('.')

subdir('base')
subdir('protocol')
subdir('sandbox')
subdir('exporter')
subdir('policy')
subdir('state')
subdir('launcher')
subdir('cli')
