#include "state/delivery/cut_off.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

// We have the turn of `directories`, so a list that names one of them has lost its launcher.
std::optional<DeliveryList> find_cut_off(const std::set<std::string>& directories) {
  const auto is_ours = [&](const std::string& path) { return directories.contains(path); };
  for (const std::string& place : with_ancestors(directories)) {
    try {
      auto list = load_delivery_list(delivery_list_path(place));
      if (list && std::ranges::any_of(list->directories(), is_ours)) return list;
    } catch (const Failure&) {
      if (is_ours(place)) throw;  // higher up, as in /tmp, anyone may have put it there
    }
  }
  return std::nullopt;
}

}  // namespace

void settle_cut_off(const std::string& path, const std::string& attempt_id, const Pause& pause,
                    const SettleListener& listener) {
  auto list = load_delivery_list(path);
  if (!list || list->attempt_id != attempt_id) return;
  const Turn turn(list->directories(), pause);
  list = load_delivery_list(path);
  if (list && list->attempt_id == attempt_id) settle(*list, Lean::kComplete, listener);
}

Turn take_settled_turn(const std::set<std::string>& directories, const Pause& pause,
                       const SettleListener& listener) {
  for (std::string settled;;) {
    std::optional<DeliveryList> list;
    {
      Turn turn(directories, pause);
      list = find_cut_off(directories);
      if (!list) return turn;
    }
    if (std::exchange(settled, list->attempt_id) == list->attempt_id)
      fail("cannot remove {}; remove it, since its delivery is settled", escaped(list->stored_at));
    settle_cut_off(list->stored_at, list->attempt_id, pause, listener);
  }
}

}  // namespace sbx
