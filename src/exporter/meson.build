exporter_deps = [protocol_dep, rapidjson_dep, zlib_dep]
exporter_lib = static_library('exporter',
  'archive.cpp',
  'csv.cpp',
  'csv_reading.cpp',
  'csv_screen.cpp',
  'formula.cpp',
  'json.cpp',
  'png.cpp',
  'send_file.cpp',
  'survey.cpp',
  'text.cpp',
  'validators.cpp',
  'walk.cpp',
  dependencies: exporter_deps)
exporter_dep = declare_dependency(link_with: exporter_lib, dependencies: exporter_deps)
