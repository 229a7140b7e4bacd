exporter_deps = [sandbox_dep, rapidjson_dep, zlib_dep]
exporter_lib = static_library('exporter',
  'entry.cpp',
  'send_file.cpp',
  'formats/archive.cpp',
  'formats/csv.cpp',
  'formats/csv_reading.cpp',
  'formats/csv_screen.cpp',
  'formats/formula.cpp',
  'formats/json.cpp',
  'formats/png.cpp',
  'formats/text.cpp',
  'formats/validators.cpp',
  'walks/survey.cpp',
  'walks/unchanged.cpp',
  'walks/volume_tree.cpp',
  'walks/walk.cpp',
  dependencies: exporter_deps)
exporter_dep = declare_dependency(link_with: exporter_lib, dependencies: exporter_deps)
