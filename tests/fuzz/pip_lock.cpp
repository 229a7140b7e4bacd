#include "store/recipes/pip_lock.hpp"

#include "target.hpp"

void fuzz(std::string_view input) {
  std::vector<sbx::Requirement> requirements;
  if (!succeeds([&] { requirements = sbx::parse_pip_lock(input, "lock"); })) return;
  for (const sbx::Requirement& requirement : requirements) {
    require(!requirement.hashes.empty(), "every requirement has a hash");
    require(sbx::is_pinned_version(requirement.version, requirement.version),
            "a version is itself");
    const std::string line =
        " " + requirement.name + requirement.version + " " + requirement.marker;
    require(
        line.find(" -") == std::string::npos && line.find_first_of("\r\n\\$#") == std::string::npos,
        "pip gets no option, variable or further line");
  }
}
