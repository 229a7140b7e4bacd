// What sbx-exec does when the launcher has executed it again, inside the exporter's namespaces.
#pragma once

#include <string>
#include <vector>

namespace sbx {

// With arguments it holds the selftest's drill instead: a file to create, and files to read.
int exporter_main(const std::vector<std::string>& arguments);

}  // namespace sbx
