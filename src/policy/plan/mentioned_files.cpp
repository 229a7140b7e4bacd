#include "policy/plan/mentioned_files.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/glob.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kLongestScript = 65536;
constexpr std::size_t kMostScripts = 3;
constexpr std::size_t kMostNeighbours = 2000;
constexpr std::size_t kMostMentions = 3;

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at < text.size(); at = text.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    const bool starts = at == 0 || !is_name_letter(text[at - 1]);
    const bool ends = end == text.size() || word.ends_with('/') || !is_name_letter(text[end]);
    if (starts && ends) return true;
  }
  return false;
}

bool mentions(std::string_view text, const std::string& name, bool is_directory) {
  if (is_directory) return has_word(text, name + "/");
  const std::string stem = name.substr(0, name.rfind('.'));
  if (stem == name) return false;  // a bare word is too likely to be something else
  if (name.ends_with(".py") &&
      (has_word(text, "import " + stem) || has_word(text, "from " + stem))) {
    return true;
  }
  return has_word(text, name) || (name.ends_with(".js") && has_word(text, "./" + stem));
}

// Inline code, and the first inputs that are arguments.
std::string command_text(const Plan& plan) {
  std::string text;
  std::size_t scripts = 0;
  for (const std::string& argument : plan.arguments) {
    const std::string name = plain_relative_path(argument).value_or("");
    const auto input = std::ranges::lower_bound(plan.inputs, name, {}, &Input::name);
    if (input != plan.inputs.end() && input->name == name) {
      if (++scripts > kMostScripts) break;
      text += try_read_regular(input->source, kLongestScript).value_or("") + "\n";
    } else if (argument.find_first_of(" (") != std::string::npos && !path_exists(argument)) {
      text += argument + "\n";
    }
  }
  return text;
}

bool is_bound(const Plan& plan, const std::string& path) {
  return std::ranges::any_of(plan.root, [&](const RootEntry& entry) {
    return entry.kind == RootEntry::Kind::kBind && entry.path == path;
  });
}

}  // namespace

std::vector<std::string> mentioned_file_hints(const Plan& plan) {
  const Fd directory = try_open(AT_FDCWD, ".", O_RDONLY | O_DIRECTORY);
  const std::string text = command_text(plan);
  if (!directory || text.empty()) return {};

  std::set<std::string> accounted_for{plain_relative_path(plan.destination).value_or("")};
  for (const Input& input : plan.inputs) accounted_for.insert(input.name);
  for (const InputDirectory& input : plan.input_directories) accounted_for.insert(input.name);
  for (const SharedPath& shared : plan.shared_paths)
    accounted_for.emplace(split(shared.name, '/').front());
  for (const std::string& output : plan.export_rules.allow) {
    if (!is_glob(output)) accounted_for.insert(output.substr(0, output.find('/')));
  }

  std::vector<DirectoryEntry> entries = list_directory(directory.get());
  entries.resize(std::min(entries.size(), kMostNeighbours));
  std::vector<std::string> hints;
  for (const auto& [name, type] : entries) {
    // Hidden files hold credentials more often than data: never suggest handing them over.
    if (name.starts_with('.') || accounted_for.contains(name)) continue;
    const auto status = try_status(directory.get(), name, AT_SYMLINK_NOFOLLOW);
    if (!status || S_ISLNK(status->st_mode)) continue;
    if (!mentions(text, name, S_ISDIR(status->st_mode))) continue;
    const std::string host_path = try_real_path(name).value_or("");
    hints.push_back(formatted("the job mentions {}, which is {}", escaped(name),
                              is_bound(plan, host_path)
                                  ? "in the sandbox only as " + shell_word(host_path)
                                  : "not in the sandbox; add --in " + shell_word(name)));
    if (hints.size() == kMostMentions) break;
  }
  return hints;
}

}  // namespace sbx
