#include "selftest/ledger.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "policy/profile/toml_library.hpp"

namespace sbx::embedded {
std::string_view ledger_toml();
}

namespace sbx::selftest {
namespace {

std::string text_at(const toml::table& table, std::string_view key) {
  return table[key].value_or(std::string());
}

Check check_from(const toml::table& table) {
  Check entry{.id = text_at(table, "id"),
              .name = text_at(table, "name"),
              .control = text_at(table, "control"),
              .cannot_establish = text_at(table, "cannot_establish"),
              .not_applicable = text_at(table, "not_applicable"),
              .needs = text_at(table, "needs"),
              .private_network = table["private_network"].value_or(false),
              .script = parse_script(text_at(table, "script"))};
  if (const toml::array* backends = table["backends"].as_array()) {
    for (const toml::node& backend : *backends) entry.backends.emplace_back(backend.value_or(""));
  }
  return entry;
}

bool names_check(std::string_view typed, std::string_view id) {
  if (typed.empty() || !ascii_lower(id).starts_with(ascii_lower(typed))) return false;
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  return id.size() == typed.size() || !is_digit(typed.back()) || !is_digit(id[typed.size()]);
}

}  // namespace

Ledger load_ledger() {
  const toml::table document = toml::parse(embedded::ledger_toml());
  Ledger ledger{.before_each = parse_script(text_at(document, "before_each")),
                .after_each = parse_script(text_at(document, "after_each")),
                .survey = check_from(*document.at("survey").as_table())};
  for (const auto& [name, value] : *document.at("values").as_table()) {
    ledger.values.emplace(name.str(), value.value_or(""));
  }
  for (const toml::node& entry : *document.at("check").as_array()) {
    ledger.checks.push_back(check_from(*entry.as_table()));
  }
  return ledger;
}

std::vector<const Check*> select_checks(const Ledger& ledger, const Words& ids) {
  Words known;
  std::vector<const Check*> selected;
  for (const Check& entry : ledger.checks) {
    known.push_back(entry.id);
    const auto named = [&entry](const std::string& typed) { return names_check(typed, entry.id); };
    if (ids.empty() || std::ranges::any_of(ids, named)) selected.push_back(&entry);
  }
  for (const std::string& typed : ids) {
    const auto named = [&typed](const std::string& id) { return names_check(typed, id); };
    if (std::ranges::any_of(known, named)) continue;
    const auto near = nearest(typed, known);
    fail("no check is called {}{}; `sbx-exec selftest --list` names them all", escaped(typed),
         near ? formatted(" (did you mean {}?)", *near) : "");
  }
  return selected;
}

}  // namespace sbx::selftest
