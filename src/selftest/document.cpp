#include "selftest/document.hpp"

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

std::string plain_text(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

const nlohmann::json* member_of(const nlohmann::json& parent, std::string_view key) {
  if (parent.is_object()) {
    const auto found = parent.find(key);
    return found != parent.end() ? &*found : nullptr;
  }
  if (!parent.is_array()) return nullptr;
  if (const auto index = leading_number(key)) {
    return *index < parent.size() ? &parent[*index] : nullptr;
  }
  const std::size_t equals = key.find('=');
  for (const nlohmann::json& element : parent) {
    const nlohmann::json* field = member_of(element, key.substr(0, equals));
    if (field != nullptr && plain_text(*field) == key.substr(equals + 1)) return &element;
  }
  return nullptr;
}

}  // namespace

std::string content_of(const std::string& path) {
  return try_read_file(AT_FDCWD, path).value_or("");
}

Words lines_after(const std::string& path, std::string_view prefix) {
  const std::string text = content_of(path);
  Words found;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(prefix)) found.emplace_back(trim(line.substr(prefix.size())));
  }
  return found;
}

std::string field_of(std::string_view json, std::string_view path) {
  const auto document = nlohmann::json::parse(json, nullptr, false);
  if (document.is_discarded()) return "unreadable";
  const nlohmann::json* value = &document;
  while (value != nullptr && !path.empty()) {
    if (path == "#") return std::to_string(value->size());
    const bool selects = path.find('=') < path.find('.');
    const std::size_t end = path.find(selects ? ':' : '.');
    value = member_of(*value, path.substr(0, end));
    path = end == std::string_view::npos ? "" : path.substr(end + 1);
  }
  return value != nullptr ? plain_text(*value) : "absent";
}

}  // namespace sbx::selftest
