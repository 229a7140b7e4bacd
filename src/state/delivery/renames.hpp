// Brings the files of a delivery to one whole set: all new, or all as they were.
//
// A file is put in place by exchanging it with the earlier one, which then has the temporary name.
// Nothing is removed before every rename is done and synced, and the list goes last. So the files
// themselves show how far a delivery came, and settling can be cut off and repeated at any point.
// All of this needs the Turn of the list's directories.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "state/delivery/list.hpp"

namespace sbx {

// Empty for unknown, or partly.
using Delivered = std::optional<bool>;

struct SettleListener {
  // Called while the list can still prove it.
  std::function<void(const std::string& attempt_id, bool delivered)> on_verdict =
      [](const std::string&, bool) {};
  // A line for the user.
  std::function<void(const std::string&)> say = [](const std::string&) {};
};

void put_in_place(const DeliveryList& list, std::size_t number);
void sync_directories(const std::set<std::string>& directories);
// For when every file is in place: removes the earlier ones, and the list.
void drop_earlier_files(const DeliveryList& list);

enum class Lean { kComplete, kUndo };

// Completes or undoes it, whichever leaves a whole set without touching a file that was edited
// since. An earlier file that can neither go back nor be dropped gets a visible name.
Delivered settle(const DeliveryList& list, Lean lean, const SettleListener& listener);

}  // namespace sbx
